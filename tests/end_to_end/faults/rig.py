"""Runs real jobs of the `moody` family through the command line, and audits what they leave."""

import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import psutil
import yaml
from support import cli, command, is_alive, shop_sales, wait_until

from tuner.store.folder import Workspace
from tuner.views import summary

MOODS = ["calm", "hang", "crash", "greedy", "hog"]
SPACE = {"bias": {"min": -2.0, "max": 2.0}, "mood": MOODS, "pause": 0.001, "steps": 1}


class Rig:
    def __init__(self, root, workspace=None):
        self.root, self.desk, self.private = root, root / "desk", root / "private"
        self.desk.mkdir()
        self.private.mkdir()
        self.workspace = Workspace(workspace or self.private / "workspace")
        self.data, self.family = self.private / "sales.csv", self.private / "moody.py"
        shop_sales().to_csv(self.data, index=False)
        shutil.copy(Path(__file__).with_name("moody.py"), self.family)
        space = SPACE | {"desk": str(self.desk)}
        self.family.with_suffix(".yaml").write_text(yaml.safe_dump({"moody": space}))
        (self.desk / "fits").touch()
        self.environment, self.started = {}, []
        self.allow("inf")

    def space(self, **changes):
        return {"moody": {"mood": "calm"} | changes}

    def run(self, *options, name="job", trials=4, space=None):
        """The arguments of a `tuner run` in which every trial takes two fits."""
        file = self.private / f"{name}.space.yaml"
        file.write_text(yaml.safe_dump(self.space(**space or {})))
        columns = ("--time", "day", "--id", "shop", "--target", "sales", "--horizon", 7)
        search = ("--models", self.family, "--space", file, "--trials", trials, "--folds", 2)
        fixed = ("--no-prune", "--device", "cpu", "--name", name)
        return ("run", self.data, *columns, *search, *fixed, *options)

    def cli(self, *arguments, expect=0, **environment):
        where = ("--workspace", self.workspace.path)
        return cli(*arguments, *where, expect=expect, timeout=300, **self._options(environment))

    def start(self, *arguments, **environment):
        line = command(*arguments, "--workspace", self.workspace.path)
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.started.append(subprocess.Popen(line, **streams, **self._options(environment)))
        return self.started[-1]

    def _options(self, environment):
        return {"env": os.environ | self.environment | environment, "cwd": self.private}

    def allow(self, fits):
        (self.desk / "gate").write_text(str(fits))

    def fits(self):
        return [json.loads(line) for line in (self.desk / "fits").read_text().split("\n")[:-1]]

    def held(self, process, allowed):
        """Wait until a fit stands at the gate, and return it."""
        wait_until(lambda: len(self.fits()) > allowed or process.poll() is not None)
        assert process.poll() is None, process.communicate()[0]
        return self.fits()[allowed]

    def status(self, name="job"):
        return summary.status(self.workspace.job(name))

    def state(self, name="job"):
        return self.workspace.job(name).state()

    def complete(self, name="job"):
        return [trial for trial in self.status(name)["trials"] if trial["state"] == "complete"]

    def runs(self, name="job"):
        """The job's parent runs and child runs in MLflow."""
        from mlflow import MlflowClient

        where = self.status(name)["mlflow"]
        runs = MlflowClient(where["tracking_uri"]).search_runs([where["experiment_id"]])
        children = [run for run in runs if "tuner.trial" in run.data.tags]
        return [run for run in runs if run not in children], children

    def assert_whole(self, trials, name="job"):
        """The job ended at its budget, and MLflow shows each of its trials once."""
        status = self.status(name)
        assert (status["state"], len(self.complete(name))) == ("finished", trials)
        assert [trial["number"] for trial in status["trials"]] == list(range(trials))
        assert not [note for note in status["notes"] if "MLflow" in note]
        parents, children = self.runs(name)
        assert [run.info.status for run in parents] == ["FINISHED"]
        logged = [
            (int(run.data.tags["tuner.trial"]), run.info.status, run.data.metrics["score"])
            for run in children
        ]
        assert sorted(logged) == [(t["number"], "FINISHED", t["score"]) for t in status["trials"]]

    def times_fitted(self, trial, name="job"):
        """How often a fit of the trial began, for each validation fold."""
        counts = Counter(fit["cutoff"] for fit in self.fits() if fit["params"] == trial["params"])
        return [counts[fold.cutoff] for fold in self.state(name).plan.validation.folds]

    def close(self):
        for process in self.started:
            with process:
                process.kill()  # its driver leaves with it


def ended(process, expect=0):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == expect, output
    assert "Traceback" not in output
    return output


def family_of(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def alive(processes):
    return list(filter(is_alive, processes))


def files_holding(text, *folders):
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return [file for file in files if text.encode() in file.read_bytes()]
