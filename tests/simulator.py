"""The real search loop and record, on a simulated clock, with a function in place of training."""

import heapq
import itertools
import math

from tuner.driver.loop import search
from tuner.execution.executor import Control
from tuner.execution.worker import Outcome
from tuner.search.scheduler import Scheduler
from tuner.store.events import Budgeted, Started
from tuner.store.record import Record


class FakeExecutor:
    """`train(piece)` gives (score, seconds), or an Outcome."""

    def __init__(self, train, metric, slots=1):
        self.train, self.metric, self.slots = train, metric, slots
        self.now, self.submitted, self.busy_seconds = 0.0, [], 0.0
        self._ending, self._order = [], itertools.count()

    @property
    def flying(self):
        return [piece for *_, piece, _ in self._ending]

    def free(self, model):
        return len(self._ending) < self.slots

    def submit(self, piece, checkpoint, timeout):
        assert bool(checkpoint) == bool(piece.resumes_at)
        outcome = self.train(piece)
        if not isinstance(outcome, Outcome):
            score, seconds = outcome
            outcome = Outcome(
                "ok",
                seconds=seconds,
                trained=piece.steps - piece.resumes_at,
                metrics={self.metric: score},
                checkpoint={"step": piece.steps} if piece.pauses else None,
            )
        if piece.seconds is not None and outcome.seconds > piece.seconds:
            outcome = Outcome("late", "out of time", seconds=piece.seconds)
        self.submitted.append(piece)
        self.busy_seconds += outcome.seconds
        heapq.heappush(
            self._ending, (self.now + outcome.seconds, next(self._order), piece, outcome)
        )

    def wait(self, seconds):
        self.now, _, piece, outcome = heapq.heappop(self._ending)
        return [(piece, outcome)]


class NoForecasts:
    def sweep(self, state):
        pass


def simulate(plan, train, *, slots=1, events=(), path=":memory:"):
    """Run the plan's search, after `events` if it resumes. Returns (state, events, executor)."""
    executor, log = FakeExecutor(train, plan.setup.metric, slots), []
    with Record(path, clock=lambda: executor.now) as record:

        def emit(event):
            log.append(event)
            record.append(event)

        budget = Budgeted(trials=plan.spec.trials, seconds=plan.spec.time_limit)
        for event in [*events, budget, Started(head_start=0)]:
            emit(event)
        limit = plan.spec.time_limit or math.inf
        control = Control(lambda: limit - executor.now, lambda: False)
        search(Scheduler(plan, record.state, emit), executor, NoForecasts(), control)
    return record.state, log, executor
