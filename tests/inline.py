"""Exports and jobs made by the real parts, with the fits run here instead of on Ray."""

import math
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
from support import SMALL_SPACE, free_port, shop_sales, wait_until

from tuner.driver.building import build_model
from tuner.driver.finishing import Finisher
from tuner.driver.loop import search
from tuner.driver.refitting import Refitter
from tuner.execution.executor import Control
from tuner.execution.worker import Piece, Problem, perform
from tuner.family import BASELINES
from tuner.forecast.recipe import Finish, Member, Recipe
from tuner.jobs import submit
from tuner.search.scheduler import Scheduler
from tuner.store.folder import Workspace
from tuner.store.forecasts import ForecastStore
from tuner.system.processes import end_session
from tuner.tracking.flavor import save_model

SCRIPTS = Path(sys.executable).parent
SHOPS = {"horizon": 7, "time": "day", "id": "shop", "target": "sales", "known": "promo"}
OWN_FAMILY = """
import numpy as np
from scipy.stats import norm


class Level:
    context = 5

    def __init__(self, shift, setup):
        self.shift, self.setup = shift, setup

    def advance(self, steps):
        return 0.0

    def weights(self):
        return {"shift": np.array(self.shift)}

    state = weights

    def predict(self, panel, rows, origins):
        last = np.nan_to_num(panel.y[rows, origins - 1]) + self.shift
        spread = norm.ppf([0.5, *self.setup.levels])
        return last[:, None, None] + np.zeros((self.setup.horizon, 1)) + spread


def trainer(panel, params, setup, state=None):
    if params["shift"] > 9:
        raise ValueError(f"<b>{params['shift']}</b> is too far")
    return Level(params["shift"], setup)


def forecaster(weights, params, setup):
    return Level(weights["shift"], setup)
"""


def write_family(folder):
    folder.mkdir(exist_ok=True)
    (folder / "level.yaml").write_text("level: {shift: {min: 0.0, max: 12.0}}")
    (folder / "level.py").write_text(OWN_FAMILY)
    return str(folder / "level.py")


def _problem(data, options, earlier=None):
    spec = submit.resolve({"space": SMALL_SPACE} | options, earlier)
    dataset, plan = submit.prepare(data, spec, earlier)
    return dataset, plan, Problem(dataset.panel, plan.setup, plan.spec.gap, plan.families)


def fitted(data, names, **options):
    """An evenly weighted model of each family's first configuration."""
    dataset, plan, problem = _problem(data, options)
    members, fits = [], []
    for name in names:
        params = {"kind": name} if name in BASELINES else plan.spaces[name].starts[0]
        piece = Piece(0, name, params, plan.validation.final, params.get("steps", 0))
        fits.append(perform(problem, piece))
        assert fits[-1].status == "ok", fits[-1].details
        members.append(Member(problem.family(name), params, 1 / len(names), 0))
    return build_model(dataset, Recipe(members, Finish(), plan.setup), fits, {})


def exported(folder, data, names, **options):
    save_model(fitted(data, names, **options), folder)
    return folder


class InlineExecutor:
    slots = 1

    def __init__(self, problem):
        self.problem, self.flying = problem, []

    def free(self, model):
        return not self.flying

    def submit(self, piece, checkpoint, timeout):
        self.flying, self.checkpoint = [piece], checkpoint

    def wait(self, seconds):
        pieces, self.flying = self.flying, []
        return [(piece, perform(self.problem, piece, self.checkpoint)) for piece in pieces]


def inline_job(workspace, data, *, finish=True, earlier=None, **options):
    """Search and choose, as the driver does. Returns the Finisher, which holds the folder."""
    dataset, plan, problem = _problem(data, options, earlier)
    folder = submit.create(Workspace(workspace), dataset, plan)
    executor, control = InlineExecutor(problem), Control(lambda: math.inf, lambda: False)
    with folder.record() as record:
        scheduler = Scheduler(plan, record.state, record.append)
        search(scheduler, executor, ForecastStore(folder.forecasts), control)
        finisher = Finisher(folder, dataset, problem, Refitter(scheduler, executor, control))
        if finish:
            model, result = finisher.best()
            save_model(model, folder.model())
            record.append(result)
    return finisher


def copy_of(job, tmp_path):
    return Workspace(shutil.copytree(job.folder.workspace.path, tmp_path / "copy")).job(job.name)


@contextmanager
def mlflow_server(*arguments, cwd, scripts=SCRIPTS):
    """A client of the server that an `mlflow` command starts, in the environment of `scripts`."""
    port = str(free_port())
    environment = os.environ | {
        "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    command = [scripts / "mlflow", *arguments, "--host", "127.0.0.1", "--port", port]
    server = subprocess.Popen(command, env=environment, cwd=cwd, start_new_session=True)

    def is_up():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return client.get("/health").is_success

    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
        ) as client:
            wait_until(is_up)
            yield client
    finally:
        end_session(server.pid)
        server.wait()


def newer_sales():
    """A history that ends after the fitted data, with a week of promotions to come."""
    frame = shop_sales(days=307)
    return frame.assign(sales=frame["sales"].where(frame["day"] < pd.Timestamp("2024-10-27")))
