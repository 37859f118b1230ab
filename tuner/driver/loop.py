"""The search loop."""

import logging
from dataclasses import replace

from tuner.errors import TunerError
from tuner.execution.executor import Control, Executor
from tuner.execution.worker import Piece
from tuner.panel import Arrays
from tuner.search.scheduler import Scheduler, has_only_failed
from tuner.store.forecasts import ForecastStore

log = logging.getLogger(__name__)

SHORTEST_TIMEOUT = 600
TIMEOUT_FACTOR = 20


def timeout_of(piece: Piece, scheduler: Scheduler) -> float:
    expected = scheduler.pace.expected(piece.model, piece.params)
    chosen = scheduler.plan.spec.trial_timeout if piece.trial >= 0 else None
    return chosen or max(SHORTEST_TIMEOUT, TIMEOUT_FACTOR * expected)


def search(
    scheduler: Scheduler, executor: Executor, store: ForecastStore, control: Control
) -> None:
    """Run trials until the budget is spent. Raises TunerError if they all fail."""
    state = scheduler.state
    scheduler.add_baselines()
    # A checkpoint lives only until its trial's next rung. Training is deterministic, so after a
    # crash that rung starts from step 0 and reaches the same weights.
    checkpoints: dict[int, Arrays] = {}
    reserve, slots = scheduler.reserve(executor.slots), executor.slots
    while True:
        left = control.left() - reserve
        while piece := scheduler.next(executor.flying, executor.free, slots, left):
            checkpoint = checkpoints.get(piece.trial) if piece.resumes_at else None
            piece = piece if checkpoint else replace(piece, resumes_at=0)
            executor.submit(piece, checkpoint, timeout_of(piece, scheduler))
        if not executor.flying and scheduler.is_done(left):
            break
        for piece, outcome in control.wait(executor):
            if outcome.details:
                log.error("trial %d failed\n%s", piece.trial, outcome.details)
            if outcome.forecast is not None:  # on disk before the record points to it
                store.save(piece.trial, scheduler.folds.index(piece.fold), outcome.forecast)
            if outcome.checkpoint:
                checkpoints[piece.trial] = outcome.checkpoint
            scheduler.tell(piece, outcome)
            if piece.trial not in state.unfinished:
                checkpoints.pop(piece.trial, None)
                store.sweep(state)
                reserve = scheduler.reserve(executor.slots)
            if outcome.status != "ok":
                _raise_if_hopeless(scheduler, done=False)
        slots = executor.slots
    _raise_if_hopeless(scheduler, done=True)


def _raise_if_hopeless(scheduler: Scheduler, *, done: bool) -> None:
    trials = list(scheduler.state.trials.values())
    failed = [trial for trial in trials if trial.state == "failed"]
    if has_only_failed(trials) or (done and failed and len(failed) == len(trials)):
        first = failed[0]
        raise TunerError(
            f"the first {len(failed)} trials all failed. {first.label}: {first.reason}"
        )
