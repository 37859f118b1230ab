"""The export format, and the model that it loads as. Arrays and JSON only; no pickle."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from tuner.calibration import Finish
from tuner.data import Dataset, read_history
from tuner.data.table import listing
from tuner.ensemble import blend
from tuner.errors import InputError
from tuner.family import Family, Forecaster, Params, Setup
from tuner.metrics import quantile_name
from tuner.panel import Arrays, Panel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 2
MANIFEST, CODE = "tuner.json", "code"

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]


@dataclass(frozen=True)
class Member:
    family: Family
    params: Params
    weight: float
    trial: int  # negative for a baseline


@dataclass(frozen=True)
class Recipe:
    """A model's configuration: enough to fit it again on other data."""

    members: list[Member]
    finish: Finish
    setup: Setup

    @classmethod
    def read(cls, manifest: dict[str, Any]) -> "Recipe":
        finish, setup = manifest["finish"], manifest["setup"]
        return cls(
            [Member(**{**m, "family": Family(**m["family"])}) for m in manifest["members"]],
            Finish(**{**finish, "widening": tuple(finish["widening"])}),
            Setup(**{**setup, "levels": tuple(setup["levels"])}),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model or ensemble, with the end of the data that it was fitted on."""

    members: list[Member]
    weights: list[Arrays]
    finish: Finish
    setup: Setup
    gap: int
    history: Dataset
    about: dict[str, Any]  # the job, its scores and its versions

    @property
    def columns(self) -> list[str]:
        """Of a forecast, after its ids and time."""
        return ["forecast", *map(quantile_name, self.setup.levels)]

    def predict(self, history: Table | None = None, future: Table | None = None) -> pd.DataFrame:
        """Forecast each series from its last value, without refitting.

        `history` defaults to the data that the model was fitted on. `future` gives the known
        covariates over the horizon, unless the history has them in rows with no target.
        The result's `attrs["notes"]` says what was inferred or suspect in those two.
        """
        dataset = self.read(history, future)
        dataset.require_future()
        rows, origins = np.arange(len(dataset.panel.y)), dataset.panel.ends()
        values = np.moveaxis(self.forecast(dataset.panel, rows, origins), -1, 0)
        columns = dict(zip(self.columns, values, strict=True))
        forecast = dataset.frame(rows, origins + self.gap, columns)
        earlier = self.history.notes if history is None else []
        if notes := dataset.notes[len(earlier) :] + _note_new_series(dataset):
            forecast.attrs["notes"] = notes
        return forecast

    def plot(
        self,
        history: Table | None = None,
        future: Table | None = None,
        *,
        series: str | Sequence[str] = (),
        file: str | os.PathLike[str] | None = None,
    ) -> "Figure":
        """Draw what `predict` gives, for the named series or else the first few.

        A notebook shows the returned figure. `file` saves it as PNG, SVG or PDF.
        """
        from tuner.report.forecast import choose_rows, plot_forecasts, save_plot

        dataset = self.read(history, future)
        dataset.require_future()
        rows = choose_rows(dataset, [series] if isinstance(series, str) else list(map(str, series)))
        origins = dataset.panel.ends()[rows]
        values = self.forecast(dataset.panel, rows, origins)
        figure = plot_forecasts(dataset, rows, origins + self.gap, values, self.setup.levels)
        if file:
            save_plot(figure, file)
        return figure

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

    def __repr__(self) -> str:
        names = " + ".join(member.family.name for member in self.members)
        return f"<tuner model of job {self.about.get('job')}: {names}>"

    @cached_property
    def _forecasters(self) -> list[Forecaster]:
        return [
            member.family.load().forecaster(weights, member.params, self.setup)
            for member, weights in zip(self.members, self.weights, strict=True)
        ]


def _note_new_series(dataset: Dataset) -> list[str]:
    if not (new := dataset.panel.series < 0).any():
        return []
    names = listing(np.array(dataset.series_names(), object)[new])
    return [f"{new.sum():,} series were not in the fitted data, and are forecast as new: {names}."]


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = dict(json.loads((folder / MANIFEST).read_bytes()))
        is_newer = manifest["format"] > FORMAT
    except (OSError, ValueError, TypeError, KeyError):
        raise InputError(f"{folder} is not an exported model: it has no valid {MANIFEST}") from None
    if is_newer:
        raise InputError(
            f"{folder} has format {manifest['format']}, and this tuner reads up to {FORMAT}: "
            "upgrade tuner"
        )
    return manifest


def load(folder: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """Open an export. One that holds a user's own model runs its code, so needs `trust_code`."""
    folder = Path(folder).expanduser()
    manifest = read_manifest(folder)
    try:
        recipe, weights = Recipe.read(manifest), []
        for position in range(len(recipe.members)):
            with np.load(folder / "members" / f"{position}.npz") as stored:
                weights.append(dict(stored))
        rest = (manifest["gap"], Dataset.load(folder / "history"), manifest["about"])
    except (OSError, EOFError, ValueError, TypeError, KeyError, BadZipFile) as error:
        raise InputError(f"{folder} is damaged or incomplete ({error}); export it again") from None
    own = [member.family for member in recipe.members if not member.family.is_built_in]
    if own and not trust_code:
        raise InputError(
            f"{folder} holds the code of a custom model ({own[0].name}), and loading it runs that "
            "code. If you trust it, pass trust_code=True (or --trust-code)"
        )
    if own:
        _import_from(folder / CODE, own)
    return Model(recipe.members, weights, recipe.finish, recipe.setup, *rest)


def _import_from(code: Path, families: list[Family]) -> None:
    """The export's copies of a user's modules stand in for those that are not installed."""
    sys.path.append(entry := str(code.resolve()))
    try:
        for family in families:
            family.load()
    except ImportError as error:
        raise InputError(f"{error}: install {code.parent / 'requirements.txt'}") from None
    finally:
        sys.path.remove(entry)
