"""Schedules whole fits of chosen trials, in the time that is left."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tuner.driver.loop import timeout_of
from tuner.evaluation.folds import Fold
from tuner.execution.executor import Control, Executor
from tuner.execution.worker import Outcome, Piece, Points
from tuner.search.scheduler import MAX_LOSSES, Scheduler
from tuner.store.state import Trial

Fits = dict[tuple[int, Fold], Outcome]  # by trial number and fold


@dataclass(frozen=True)
class Refitter:
    scheduler: Scheduler
    executor: Executor
    control: Control

    def fit(self, wanted: Sequence[tuple[Trial, Fold]], outlook: Points | None = None) -> Fits:
        """Train whole fits, longest first. If time is short, each gets a fair part of it."""
        pace, executor = self.scheduler.pace, self.executor
        unique = {(trial.number, fold): (trial, fold) for trial, fold in wanted}
        queue = sorted(unique.values(), key=lambda pair: -pace.refit(*pair))
        fits, losses = Fits(), Counter[tuple[int, Fold]]()
        while queue or executor.flying:
            for trial, fold in list(queue):
                if executor.free(trial.model):
                    steps = trial.params.get("steps", 0)
                    piece = Piece(trial.number, trial.model, trial.params, fold, steps, refit=True)
                    piece = replace(piece, seconds=self._allowance(trial, fold, queue))
                    piece = piece if fold.count else replace(piece, outlook=outlook)
                    executor.submit(piece, None, timeout_of(piece, self.scheduler))
                    queue.remove((trial, fold))
            for piece, outcome in self.control.wait(executor):
                key = (piece.trial, piece.fold)
                losses[key] += outcome.status == "lost"
                if outcome.status == "lost" and losses[key] <= MAX_LOSSES:
                    queue.append(unique[key])
                else:
                    fits[key] = outcome
        return fits

    def _allowance(
        self, trial: Trial, fold: Fold, waiting: list[tuple[Trial, Fold]]
    ) -> float | None:
        left = self.control.left()
        if left == math.inf:
            return None
        pace = self.scheduler.pace
        own = pace.refit(trial, fold)
        part = self.executor.slots * own / sum(pace.refit(*pair) for pair in waiting)
        return max(left * min(part, 1), min(1.5 * own + 1, left), own / 2)
