"""The export format, and the model that it loads as. Arrays and JSON only; no pickle."""

import json
import os
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from tuner.calibration import Finish
from tuner.data import Dataset, read_history
from tuner.ensemble import blend
from tuner.errors import InputError
from tuner.family import Family, Forecaster, Params, Setup
from tuner.metrics import quantile_name
from tuner.panel import Arrays, Panel

FORMAT = 1
MANIFEST = "tuner.json"

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]


@dataclass(frozen=True)
class Member:
    family: Family
    params: Params
    weight: float
    trial: int  # negative for a baseline


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model or ensemble, with the end of the data that it was fitted on."""

    members: list[Member]
    weights: list[Arrays]
    finish: Finish
    setup: Setup
    gap: int
    history: Dataset
    about: dict[str, Any]  # the job, its scores and its versions

    def predict(self, history: Table | None = None, future: Table | None = None) -> pd.DataFrame:
        """Forecast each series from its last value, without refitting.

        `history` defaults to the data that the model was fitted on. `future` gives the known
        covariates over the horizon, unless the history has them in rows with no target.
        """
        dataset = self.read(history, future)
        dataset.require_future()
        rows, origins = np.arange(len(dataset.panel.y)), dataset.panel.ends()
        values = np.moveaxis(self.forecast(dataset.panel, rows, origins), -1, 0)
        names = ["forecast", *map(quantile_name, self.setup.levels)]
        return dataset.frame(rows, origins + self.gap, dict(zip(names, values, strict=True)))

    def template(self, history: Table | None = None) -> pd.DataFrame:
        """The rows and columns that `future` must fill."""
        return self.read(history, None).future_template()

    def read(self, history: Table | None, future: Table | None) -> Dataset:
        dataset = self.history if history is None else read_history(self.history.schema, history)
        return dataset if future is None else dataset.with_future(future)

    def forecast(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """(N, horizon, 1 + Q), by the same steps as the forecasts that were scored."""
        levels, mean = self.setup.levels, self.setup.wants_mean
        # A series that has turned negative since the fit is no longer held above zero.
        floor = np.where(
            np.any(panel.y[rows] < 0, axis=1) | (not self.finish.nonnegative), -np.inf, 0
        )

        def finished(forecast: np.ndarray, finish: Finish) -> np.ndarray:
            return np.maximum(finish.apply(forecast, levels, mean), floor[:, None, None])

        parts = [
            finished(forecaster.predict(panel, rows, origins)[:, self.gap :], Finish())
            for forecaster in self._forecasters
        ]
        blended = blend(parts, [member.weight for member in self.members])
        return finished(blended, replace(self.finish, nonnegative=False))

    def save(self, folder: Path) -> None:
        """Add the model's files to a folder."""
        (folder / "members").mkdir(parents=True)
        for position, weights in enumerate(self.weights):
            np.savez(folder / "members" / f"{position}.npz", allow_pickle=False, **weights)
        self.history.save(folder / "history")
        manifest = {
            "format": FORMAT,
            "members": [asdict(member) for member in self.members],
            "finish": asdict(self.finish),
            "setup": asdict(self.setup),
            "gap": self.gap,
            "about": self.about,
        }
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=1))

    @cached_property
    def _forecasters(self) -> list[Forecaster]:
        return [
            member.family.load().forecaster(weights, member.params, self.setup)
            for member, weights in zip(self.members, self.weights, strict=True)
        ]


def load(folder: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Open an export. One that holds a user's own model runs its code, so needs `trust_code`."""
    folder = Path(folder)
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{folder} is not an exported model: it has no valid {MANIFEST}") from None
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{folder} has format {manifest['format']}, and this tuner reads up to {FORMAT}: "
            "upgrade tuner"
        )
    members = [Member(**{**m, "family": Family(**m["family"])}) for m in manifest["members"]]
    own = [member.family.name for member in members if not member.family.is_built_in]
    if own and not trust_code:
        raise InputError(
            f"{folder} holds the code of a custom model ({own[0]}), and loading it runs that code. "
            "If you trust it, pass trust_code=True (or --trust-code)"
        )
    weights = []
    for position in range(len(members)):
        with np.load(folder / "members" / f"{position}.npz") as stored:
            weights.append(dict(stored))
    finish, setup = manifest["finish"], manifest["setup"]
    return Model(
        members,
        weights,
        Finish(**{**finish, "widening": tuple(finish["widening"])}),
        Setup(**{**setup, "levels": tuple(setup["levels"])}),
        manifest["gap"],
        Dataset.load(folder / "history"),
        manifest["about"],
    )
