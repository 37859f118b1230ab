"""Kills drivers, workers and the MLflow server at random moments, then counts what went wrong.

    python benchmarks/soak.py [--kills 50] [--seed 0]

The jobs are real: embedded Ray, and an MLflow server on PostgreSQL. Needs Debian's postgresql.
"""

import argparse
import os
import random
import runpy
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

TESTS = Path(__file__).parents[1] / "tests"
sys.path += [str(TESTS), str(TESTS / "end_to_end" / "faults")]

import psutil  # noqa: E402
from rig import Rig, alive, family_of  # noqa: E402
from servers import MlflowServer, Postgres  # noqa: E402

TRIALS = 20
LONGEST_PAUSE = {"driver": 8.0, "worker": 2.0, "mlflow": 4.0}  # before a kill, in seconds
FAULTS = (
    "trials lost",
    "trials trained again",
    "trials failed",
    "jobs off their budget",
    "wrong states after a kill",
    "runs missing",
    "runs duplicated",
    "runs left running",
    "processes left",
)


class Soak:
    def __init__(self, rig: Rig, server: MlflowServer, kills: int, seed: int) -> None:
        self.rig, self.server, self.random = rig, server, random.Random(seed)
        self.victims = [list(LONGEST_PAUSE)[n % 3] for n in range(kills)]
        self.random.shuffle(self.victims)
        self.counts = Counter[str]()

    def job(self, name: str) -> None:
        """Run one job to its end, through as many kills as fall in it."""
        rig = self.rig
        (rig.desk / "fits").write_text("")
        self.finished: dict[int, tuple[dict, list[int]]] = {}  # as first seen, with its fits
        self.processes: list[psutil.Process] = []
        options = ("--tracking-uri", self.server.uri, "--workers", 2)
        command = rig.start(*rig.run(*options, name=name, trials=TRIALS, space={"pause": 0.4}))
        while True:
            while self.victims and command.poll() is None:
                time.sleep(self.random.uniform(0, LONGEST_PAUSE[self.victims[-1]]))
                with suppress(psutil.NoSuchProcess, ProcessLookupError):
                    if name in rig.workspace.names() and self._kill(self.victims[-1], name):
                        self.counts[f"kills: {self.victims.pop()}"] += 1
                        self._note_finished(name)
            command.communicate()
            state = rig.status(name)["state"]
            if state != "interrupted":
                self.counts["wrong states after a kill"] += state != "finished"
                break
            command = rig.start("resume", name)
        self.server.wait()
        if rig.state(name).mlflow_error:
            rig.cli("resume", name)
        self._audit(name)

    def _kill(self, victim: str, name: str) -> bool:
        driver = self.rig.status(name)["pid"]
        if not driver:
            return False
        family = family_of(driver)
        self.processes += family
        if victim == "driver":
            os.kill(driver, signal.SIGKILL)
            self.rig.started[-1].wait()
        elif victim == "worker":
            workers = [p for p in alive(family) if p.name().startswith("ray::Worker")]
            if not workers:
                return False
            self.random.choice(workers).kill()
        else:
            if not self.server.answers():
                return False
            self.server.kill()
            self.server.start()
        return True

    def _note_finished(self, name: str) -> None:
        for trial in self.rig.complete(name):
            self.finished.setdefault(trial["number"], (trial, self.rig.times_fitted(trial, name)))

    def _audit(self, name: str) -> None:
        rig, counts = self.rig, self.counts
        trials = {trial["number"]: trial for trial in rig.status(name)["trials"]}
        counts.update(jobs=1, trials=len(trials))
        counts["jobs off their budget"] += sorted(trials) != list(range(TRIALS))
        counts["trials failed"] += sum(trial["state"] != "complete" for trial in trials.values())
        for number, (trial, fits) in self.finished.items():
            counts["trials lost"] += trials.get(number) != trial
            counts["trials trained again"] += rig.times_fitted(trial, name) != fits
        counts["fits in flight repeated"] += sum(
            max(times - 1, 0) for t in trials.values() for times in rig.times_fitted(t, name)
        )
        parents, children = rig.runs(name)
        logged = {int(run.data.tags["tuner.trial"]) for run in children}
        counts["runs missing"] += len(trials.keys() - logged)
        counts["runs duplicated"] += len(children) - len(logged) + len(parents) - 1
        counts["runs left running"] += sum(r.info.status == "RUNNING" for r in parents + children)
        counts["processes left"] += len(alive(self.processes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    guard = runpy.run_path(str(TESTS / "conftest.py"))  # blocks and logs calls to other hosts
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="soak-")))
        postgres = Postgres()
        stack.callback(postgres.close)
        server = MlflowServer(postgres.uri, folder)
        stack.callback(server.kill)
        server.wait()
        rig = Rig(folder)
        stack.callback(rig.close)
        soak = Soak(rig, server, arguments.kills, arguments.seed)
        while soak.victims:
            soak.job(f"soak-{soak.counts['jobs']}")
            print(f"job {soak.counts['jobs']} done, {len(soak.victims)} kills to go", flush=True)
    soak.counts["calls to other hosts"] = len(guard["OUTBOUND"].read_text().splitlines())
    faults = (*FAULTS, "calls to other hosts")
    for key in (*sorted(soak.counts.keys() - faults), *faults):
        print(f"{key:28}{soak.counts[key]:5}")
    sys.exit(any(soak.counts[key] for key in faults))


if __name__ == "__main__":
    main()
