"""The Ray actor. It sets its environment before any numerical library reads it."""

import gc
import importlib
import os
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tuner.execution.worker import Outcome, Piece, Problem
    from tuner.panel import Arrays


class Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        os.environ.update(environment)

    def prepare(self, problem: "Problem", device: str, needs: list[str], load: list[str]) -> str:
        """Take the job's data, import `load`, and name the first of `needs` that is missing."""
        from importlib.util import find_spec

        for package in needs:
            if not find_spec(package):
                return package
        gc.disable()  # imports make many objects and little garbage
        for module in load:
            importlib.import_module(module)
        gc.freeze()
        gc.enable()
        self.problem = replace(problem, setup=replace(problem.setup, device=device))
        return ""

    def answer(self) -> str:
        """Shows that the worker is alive; like `prepare`, with nothing missing."""
        return ""

    def perform(self, piece: "Piece", checkpoint: "Arrays | None") -> "Outcome":
        from tuner.execution.worker import perform

        return perform(self.problem, piece, checkpoint)
