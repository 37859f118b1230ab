"""Warm Ray actors that take pieces of work, and are replaced when they die or hang."""

import math
import re
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from tuner.errors import InputError, TunerError
from tuner.execution.cluster.actor import Worker
from tuner.execution.worker import Outcome, Piece, Problem
from tuner.panel import Arrays
from tuner.spec import Placement
from tuner.system import machine

START_SECONDS = 120  # without any working worker
GROWTH_SECONDS = 1.0  # between looks for new nodes
GRACE_SECONDS = 4  # past a piece's own deadline, before its worker is killed
MAX_FALSE_STARTS = 3  # of workers that replace one another
# oneDNN and torch each keep 1,024 compiled kernels, most of a gigabyte. One fit needs under 100.
KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128", "LRU_CACHE_CAPACITY": "128"}


@dataclass(eq=False)
class _Actor:
    handle: Any
    lane: str  # "cpu" takes every family; a card has one "torch" and one "jax" actor
    slots: int
    starting: ray.ObjectRef | None
    false_starts: int  # in a row, before this one
    running: int = 0
    warm: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Flight:
    piece: Piece
    actor: _Actor
    kill_at: float
    if_killed: Outcome


class RayPool:
    def __init__(self, problem: Problem, placement: Placement, models: Collection[str]) -> None:
        self.placement, self.family = placement, problem.family
        self.traits = [problem.family(name).traits for name in models]
        self.on_gpu = self._check_resources()
        self.problem = ray.put(problem)
        own = {
            family.module.partition(".")[0] for family in problem.families.values() if family.module
        }
        self.needs = ["numpy", "pydantic", *sorted(own)]
        self.needs += [module for traits in self.traits for module in traits.trains_with]
        self.actors: list[_Actor] = []
        self.flights: dict[ray.ObjectRef, _Flight] = {}
        self.grown_at, self.alive_at = -math.inf, time.monotonic()
        self.false_starts = 0
        self._grow()

    @property
    def slots(self) -> int:
        total = sum(actor.slots for actor in self.actors if actor.lane != "jax")
        return max(min(total, self.placement.workers or total), 1)

    @property
    def flying(self) -> list[Piece]:
        return [flight.piece for flight in self.flights.values()]

    def free(self, model: str) -> bool:
        return len(self.flights) < (self.placement.workers or math.inf) and bool(self._idle(model))

    def submit(self, piece: Piece, checkpoint: Arrays | None, timeout: float) -> None:
        actor = min(self._idle(piece.model), key=lambda a: (a.running, piece.model not in a.warm))
        actor.running += 1
        actor.warm.add(piece.model)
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
        starting = {actor.starting: actor for actor in self.actors if actor.starting}
        references, ended = [*self.flights, *starting], []
        if not references:
            time.sleep(seconds)
        for reference in ray.wait(references, timeout=seconds)[0] if references else ():
            if reference in starting:
                self._started(starting[reference])
            else:
                ended.append(self._land(reference))
        now = time.monotonic()
        for reference, flight in list(self.flights.items()):
            if now > flight.kill_at:
                self._retire(flight.actor)
                ended.append((self.flights.pop(reference).piece, flight.if_killed))
        if now > self.grown_at + GROWTH_SECONDS:
            self._grow()
        if any(actor.starting is None for actor in self.actors):
            self.alive_at = now
        elif now > self.alive_at + START_SECONDS + (self.placement.wait_for_nodes or 0):
            raise TunerError("no Ray worker could start: the cluster is full or its nodes are gone")
        return ended

    def _idle(self, model: str) -> list[_Actor]:
        is_jax = self.family(model).traits.runs_on == "jax"
        lane = "cpu" if not self.on_gpu else "jax" if is_jax else "torch"
        ready = (actor for actor in self.actors if actor.lane == lane and not actor.starting)
        return [actor for actor in ready if actor.running < actor.slots]

    def _started(self, actor: _Actor) -> None:
        try:
            missing = ray.get(actor.starting)  # type: ignore[arg-type]
        except RayError as error:
            self._retire(actor)
            cause = str(error).strip().splitlines()[-1][:400]
            if unloadable := re.search(r"(ImportError|ModuleNotFoundError): .*", str(error)):
                raise InputError(f"a Ray worker cannot load the job: {unloadable[0]}") from None
            self.false_starts = max(self.false_starts, actor.false_starts + 1)
            if self.false_starts >= MAX_FALSE_STARTS:
                if all(other.starting for other in self.actors):
                    raise TunerError(f"Ray workers keep dying as they start: {cause}") from None
                self.grown_at = time.monotonic()  # one bad node: no hurry to try it again
            return
        if missing:
            raise InputError(f"a Ray worker lacks the package {missing}; install it on every node")
        actor.starting = None
        self.false_starts = actor.false_starts = 0

    def _land(self, reference: ray.ObjectRef) -> tuple[Piece, Outcome]:
        flight = self.flights.pop(reference)
        flight.actor.running -= 1
        try:
            return flight.piece, ray.get(reference)
        except RayError as error:
            self._retire(flight.actor)
            # A node takes its idle workers with it, and they must not cost trials their retries.
            for actor in self.actors:
                if not actor.running and not actor.starting:
                    actor.starting = actor.handle.answer.remote()
            starved = isinstance(error, OutOfMemoryError) or "low on memory" in str(error)
            return flight.piece, Outcome("lost", "out of memory" if starved else "its worker died")

    def _retire(self, actor: _Actor) -> None:
        if actor in self.actors:
            self.actors.remove(actor)
            ray.kill(actor.handle)
            self.grown_at = -math.inf

    def _check_resources(self) -> bool:
        """Whether to use GPUs. Raises InputError if the cluster cannot meet the request in time."""
        wanted, deadline = self.placement, time.monotonic() + (self.placement.wait_for_nodes or 0)
        demand = None
        while True:
            cpus, gpus = self._totals()
            try:
                machine.capacity(wanted, cpus, gpus, "the Ray cluster")
                break
            except InputError:
                if time.monotonic() >= deadline:
                    raise
            demand = demand or self._demand()
            time.sleep(GROWTH_SECONDS)
        if demand:
            remove_placement_group(demand)
        return gpus > 0

    def _demand(self) -> PlacementGroup:
        """What an autoscaler sees. Unlike a resource request, it lapses when the driver ends."""
        fits = self.placement.workers or 1
        if self.placement.device == "cuda":
            return placement_group([{"GPU": 1}] * math.ceil(fits / machine.FITS_PER_GPU))
        return placement_group([{"CPU": 1}] * fits)

    def _totals(self) -> tuple[int, int]:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if self.placement.device != "cpu" else 0
        if gpus and not self.placement.ray_address:
            gpus = min(gpus, machine.gpu_count())
        return int(resources.get("CPU", 0)), gpus

    def _grow(self) -> None:
        """Start a worker for each core or card that has none, on nodes that joined later too."""
        self.grown_at = time.monotonic()
        (cpus, gpus), workers = self._totals(), self.placement.workers
        if self.on_gpu:
            cards = min(gpus, workers or gpus)
            lanes = {"torch": cards, "jax": cards * any(t.runs_on == "jax" for t in self.traits)}
        else:
            lanes = {"cpu": min(cpus, workers or cpus)}
        # On a shared cluster the cores that we leave are not ours to use.
        threads = (
            1 if self.placement.ray_address or self.on_gpu else max(cpus // (workers or cpus), 1)
        )
        for lane, count in lanes.items():
            for _ in range(count - sum(actor.lane == lane for actor in self.actors)):
                self.actors.append(self._start(lane, threads))

    def _start(self, lane: str, threads: int) -> _Actor:
        counts = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC")
        environment = dict.fromkeys(counts, str(threads))
        slots = machine.FITS_PER_GPU if lane == "torch" else 1
        options: dict[str, Any] = {"num_cpus": threads}
        if lane == "cpu":
            environment |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"} | KERNEL_CACHES
        else:
            environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
            # The torch actor's larger part keeps two of them off one card.
            share = 0.25 if lane == "jax" else 0.75
            options = {"num_cpus": 0, "num_gpus": share, "max_concurrency": slots}
        handle: Any = ray.remote(Worker).options(**options).remote(environment)
        load = [module for traits in self.traits for module in traits.preload if lane != "jax"]
        device = "cpu" if lane == "cpu" else "cuda"
        starting = handle.prepare.remote(self.problem, device, self.needs, load)
        return _Actor(handle, lane, slots, starting, self.false_starts)
