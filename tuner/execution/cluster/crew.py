"""Keeps a worker on each core and card: starts them, tries their GPUs, and replaces the dead."""

import math
import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from tuner.errors import InputError, TunerError
from tuner.execution.cluster import lanes
from tuner.execution.cluster.actor import Readiness, Supplies, Worker
from tuner.execution.cluster.lanes import Resources
from tuner.execution.cluster.parcel import pack
from tuner.execution.worker import Problem
from tuner.spec import Placement
from tuner.system import machine

START_SECONDS = 120  # without any working worker
GROWTH_SECONDS = 1.0  # between looks for new nodes
MAX_FALSE_STARTS = 3  # of workers that replace one another


@dataclass(eq=False)
class Actor:
    handle: Any
    lane: str
    slots: int  # none if its card does not work: it stays, so that the card is tried only once
    starting: ray.ObjectRef | None
    false_starts: int  # in a row, before this one
    running: int = 0
    warm: set[str] = field(default_factory=set)  # families and packages that it has loaded

    @property
    def is_ready(self) -> bool:
        return not self.starting and self.slots > 0


class Crew:
    def __init__(
        self,
        problem: Problem,
        placement: Placement,
        models: Collection[str],
        note: Callable[[str], None],
    ) -> None:
        self.placement, self.note = placement, note
        self.libraries: set[str] = {problem.family(name).traits.runs_on for name in models}
        self.off_gpu = {"cpu"}  # those of them that run on cores even where there are cards
        self.resources = self.most = self._await_resources()
        self.problem = ray.put(problem)
        self.supplies = _supplies(problem, models, is_shipped=bool(placement.ray_address))
        self.actors: list[Actor] = []
        self.grown_at, self.false_starts = -math.inf, 0
        self.alive_at = dict.fromkeys(("cpu", *self.libraries), time.monotonic())
        self._grow()

    @property
    def slots(self) -> int:
        counts = self._head_count(self.resources)
        total = sum(lanes.slots_of(lane) * count for lane, count in counts.items())
        return max(min(total, self.placement.workers or total), 1)

    def serving(self, library: str) -> list[Actor]:
        """The ready workers for families that run on `library`."""
        ready, lane = [actor for actor in self.actors if actor.is_ready], self._lane(library)
        own = [actor for actor in ready if actor.lane == lane]
        return own or (ready if library == "cpu" else [])  # a cluster may offer only cards

    def maintain(self) -> None:
        """Raises TunerError once a family has gone too long without a worker."""
        now = time.monotonic()
        if now > self.grown_at + GROWTH_SECONDS:
            self._grow()
        for library, alive_at in self.alive_at.items():
            if self.serving(library):
                self.alive_at[library] = now
            elif now > alive_at + START_SECONDS + (self.placement.wait_for_nodes or 0):
                why = "the cluster is full or its nodes are gone"
                if self._lane(library) == "cpu" or self.placement.device == "cuda":
                    raise TunerError(f"no Ray worker could start: {why}")
                self._leave_gpus(library, why)

    def started(self, actor: Actor) -> None:
        """Call once its `starting` has an answer."""
        try:
            readiness: Readiness = ray.get(actor.starting)  # type: ignore[arg-type]
        except RayError as error:
            self._failed_to_start(actor, str(error))
            return
        if missing := readiness.missing:
            raise InputError(f"a Ray worker lacks the package {missing}; install it on every node")
        actor.starting = None
        self.false_starts = actor.false_starts = 0
        if readiness.gpu_fault:
            actor.slots = 0
            if not any(other.slots for other in self.actors if other.lane == actor.lane):
                self._leave_gpus(actor.lane, readiness.gpu_fault)

    def call_roll(self) -> None:
        """A node takes its idle workers with it, and they must not cost trials their retries."""
        for actor in self.actors:
            if actor.is_ready and not actor.running:
                actor.starting = actor.handle.answer.remote()

    def retire(self, actor: Actor) -> None:
        if actor in self.actors:
            self.actors.remove(actor)
            ray.kill(actor.handle)
            self.grown_at = -math.inf

    def _lane(self, library: str) -> str:
        has_cards = self.resources.gpus or self.placement.device == "cuda"
        return library if has_cards and library in self.libraries - self.off_gpu else "cpu"

    def _head_count(self, resources: Resources) -> dict[str, int]:
        wanted = {"cpu" if library in self.off_gpu else library for library in self.libraries}
        return lanes.head_count(resources, wanted, self.placement.workers)

    def _leave_gpus(self, library: str, why: str) -> None:
        # JAX is installed without CUDA unless the user asks for it, so it alone may fall back.
        if self.placement.device == "cuda" and not (library == "jax" and "torch" in self.libraries):
            raise InputError(f"device is cuda, but {library} cannot use the GPU: {why}")
        self.note(f"Models that use {library} ran on CPUs, as it could not use the GPU: {why}.")
        self.off_gpu.add(library)
        self.alive_at[library] = time.monotonic()
        for actor in [actor for actor in self.actors if actor.lane == library]:
            self.retire(actor)

    def _failed_to_start(self, actor: Actor, error: str) -> None:
        self.retire(actor)
        if unloadable := re.search(r"(ImportError|ModuleNotFoundError): .*", error):
            raise InputError(f"a Ray worker cannot load the job: {unloadable[0]}")
        if actor.false_starts + 1 < MAX_FALSE_STARTS:
            self.false_starts = max(self.false_starts, actor.false_starts + 1)
            return
        self.false_starts, cause = MAX_FALSE_STARTS, error.strip().splitlines()[-1][:400]
        if any(other.is_ready for other in self.actors if other.lane == actor.lane):
            self.grown_at = time.monotonic()  # one bad node: no hurry to try it again
        elif actor.lane != "cpu":
            self._leave_gpus(actor.lane, f"its workers keep dying as they start: {cause}")
        else:
            raise TunerError(f"Ray workers keep dying as they start: {cause}")

    def _await_resources(self) -> Resources:
        """Raises InputError if the cluster cannot meet the request in time."""
        wanted, deadline = self.placement, time.monotonic() + (self.placement.wait_for_nodes or 0)
        demand = None
        while True:
            resources = self._resources()
            try:
                machine.capacity(wanted, *resources, "the Ray cluster")
                break
            except InputError:
                if time.monotonic() >= deadline:
                    raise
            demand = demand or self._demand()
            time.sleep(GROWTH_SECONDS)
        if demand:
            remove_placement_group(demand)
        return resources

    def _demand(self) -> PlacementGroup:
        """What an autoscaler sees. Unlike a resource request, it lapses when the driver ends."""
        fits = self.placement.workers or 1
        if self.placement.device == "cuda":
            return placement_group([{"GPU": 1}] * math.ceil(fits / machine.FITS_PER_GPU))
        return placement_group([{"CPU": 1}] * fits)

    def _resources(self) -> Resources:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if self.placement.device != "cpu" else 0
        if gpus and not self.placement.ray_address:
            gpus = min(gpus, machine.gpu_count())
        return Resources(int(resources.get("CPU", 0)), gpus)

    def _grow(self) -> None:
        """Lost nodes' workers are started too: while they wait, an autoscaler sees the demand."""
        self.grown_at, self.resources = time.monotonic(), self._resources()
        self.most = Resources(*map(max, self.most, self.resources))
        counts = self._head_count(self.most)
        counts["cpu"] = max(counts["cpu"], self._head_count(self.resources)["cpu"])
        # On a shared cluster the cores that we leave are not ours to use.
        is_alone = not self.placement.ray_address and not self.most.gpus
        threads = max(self.most.cpus // counts["cpu"], 1) if is_alone else 1
        for lane, count in counts.items():
            for _ in range(count - sum(actor.lane == lane for actor in self.actors)):
                self.actors.append(self._start(lane, threads))

    def _start(self, lane: str, threads: int) -> Actor:
        kind = ray.remote(Worker).options(**lanes.options_of(lane, threads))
        handle: Any = kind.remote(lanes.environment_of(lane, threads))
        starting = handle.prepare.remote(self.problem, lane, self.supplies)
        return Actor(handle, lane, lanes.slots_of(lane), starting, self.false_starts)


def _supplies(problem: Problem, models: Collection[str], *, is_shipped: bool) -> Supplies:
    own = {family.module.partition(".")[0] for family in problem.families.values() if family.module}
    supplies = Supplies(["numpy", "pydantic", *sorted(own)], {})
    for name in models:
        traits = problem.family(name).traits
        supplies.packages.extend(traits.trains_with)
        if traits.pretrained and (folder := traits.pretrained.find()):
            supplies.pretrained[name] = pack(folder) if is_shipped else folder
    return supplies
