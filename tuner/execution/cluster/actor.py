"""The Ray actor. It sets its environment before any numerical library reads it."""

import os
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from tuner.execution.cluster.parcel import Parcel
from tuner.models.devices import gpu_fault

if TYPE_CHECKING:
    from tuner.execution.worker import Outcome, Piece, Problem
    from tuner.panel import Arrays


@dataclass(frozen=True)
class Supplies:
    """What every worker needs besides the problem."""

    packages: list[str]
    pretrained: dict[str, Path | Parcel]  # by family


@dataclass(frozen=True)
class Readiness:
    missing: str = ""  # a package
    gpu_fault: str = ""


class Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        os.environ.update(environment)

    def prepare(self, problem: "Problem", lane: str, supplies: Supplies) -> Readiness:
        """A family's library is left to its first fit, so that the others need not wait for it."""
        for package in supplies.packages:
            if not find_spec(package):
                return Readiness(missing=package)
        if lane != "cpu" and (fault := gpu_fault(lane)):
            return Readiness(gpu_fault=fault)
        for name, files in supplies.pretrained.items():
            if pretrained := problem.family(name).traits.pretrained:
                pretrained.use(files.unpack() if isinstance(files, Parcel) else files)
        device = "cpu" if lane == "cpu" else "cuda"
        self.problem = replace(problem, setup=replace(problem.setup, device=device))
        return Readiness()

    def answer(self) -> Readiness:
        """Shows that the worker is alive."""
        return Readiness()

    def perform(self, piece: "Piece", checkpoint: "Arrays | None") -> "Outcome":
        from tuner.execution.worker import perform

        return perform(self.problem, piece, checkpoint)
