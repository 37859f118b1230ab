"""Hands pieces of work to warm Ray actors, and ends those that hang."""

import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

import ray
from ray.exceptions import OutOfMemoryError, RayError

from tuner.execution.cluster.crew import Actor, Crew
from tuner.execution.worker import Outcome, Piece, Problem
from tuner.panel import Arrays
from tuner.spec import JobSpec

LOADING_SHARE = 0.07  # of the workers' time, for loading one family
GRACE_SECONDS = 4  # past a piece's own deadline, before its worker is killed


@dataclass(frozen=True)
class _Flight:
    piece: Piece
    actor: Actor
    kill_at: float
    if_killed: Outcome


class RayPool:
    def __init__(
        self,
        problem: Problem,
        placement: JobSpec,
        models: Collection[str],
        note: Callable[[str], None],
    ) -> None:
        """`models` need not name the baselines. `note` gets what the user should be told."""
        self.placement, self.family = placement, problem.family
        self.crew = Crew(problem, placement, models, note)
        self.flights: dict[ray.ObjectRef, _Flight] = {}

    @property
    def slots(self) -> int:
        return self.crew.slots

    @property
    def flying(self) -> list[Piece]:
        return [flight.piece for flight in self.flights.values()]

    def free(self, model: str) -> bool:
        return len(self.flights) < (self.placement.workers or math.inf) and bool(self._idle(model))

    def submit(self, piece: Piece, checkpoint: Arrays | None, timeout: float) -> None:
        loads = {piece.model, *self.family(piece.model).traits.trains_with}
        # Of those with the least to load, the coldest, so that a warmer one stays free.
        actor = min(
            self._idle(piece.model), key=lambda a: (a.running, len(loads - a.warm), len(a.warm))
        )
        actor.running += 1
        actor.warm |= loads
        if_killed = Outcome("failed", f"timed out after {timeout:.0f} s", seconds=timeout)
        if (
            piece.seconds is not None
            and not piece.refit
            and piece.seconds + GRACE_SECONDS < timeout
        ):
            timeout = piece.seconds + GRACE_SECONDS
            if_killed = Outcome("late", "out of time", seconds=timeout)
        reference = actor.handle.perform.remote(piece, checkpoint)
        self.flights[reference] = _Flight(piece, actor, time.monotonic() + timeout, if_killed)

    def wait(self, seconds: float) -> list[tuple[Piece, Outcome]]:
        """Returns as soon as a piece ends or a worker becomes ready."""
        starting = {actor.starting: actor for actor in self.crew.actors if actor.starting}
        references, ended = [*self.flights, *starting], []
        if not references:
            time.sleep(seconds)
        for reference in ray.wait(references, timeout=seconds)[0] if references else ():
            if reference in starting:
                self.crew.started(starting[reference])
            else:
                ended.append(self._land(reference))
        now = time.monotonic()
        for reference, flight in list(self.flights.items()):
            if now > flight.kill_at:
                self.crew.retire(flight.actor)
                ended.append((self.flights.pop(reference).piece, flight.if_killed))
        self.crew.maintain()
        return ended

    def _idle(self, model: str) -> list[Actor]:
        traits = self.family(model).traits
        serving = self.crew.serving(traits.runs_on)
        # A family that is slow to load waits for a worker that has it, unless the job is long.
        warm = [actor for actor in serving if model in actor.warm]
        affordable = LOADING_SHARE * len(serving) * (self.placement.time_limit or math.inf)
        if warm and (len(warm) + 1) * traits.loading > affordable:
            serving = warm
        return [actor for actor in serving if actor.running < actor.slots]

    def _land(self, reference: ray.ObjectRef) -> tuple[Piece, Outcome]:
        flight = self.flights.pop(reference)
        flight.actor.running -= 1
        try:
            return flight.piece, ray.get(reference)
        except RayError as error:
            self.crew.retire(flight.actor)
            self.crew.call_roll()
            starved = isinstance(error, OutOfMemoryError) or "low on memory" in str(error)
            return flight.piece, Outcome("lost", "out of memory" if starved else "its worker died")
