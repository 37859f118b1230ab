"""The two interfaces of a model family, how it describes itself, and how its module is found.

A family is a module with two functions, `trainer` and `forecaster`, beside a YAML search space.
It may also hold `TRAITS`.
"""

from __future__ import annotations

import importlib
import importlib.util
import re
import sys
import threading
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast

if TYPE_CHECKING:  # `tuner status` reads this module, and should not wait for NumPy
    import numpy as np

    from tuner.panel import Arrays, Panel

Params = dict[str, Any]

BUILT_IN_MODELS = ("informer", "hierarchical", "mlp", "trees", "chronos")
# A record knows a baseline by its place here, so new ones go last.
BASELINES = (
    *("naive", "seasonal_naive", "seasonal_median", "smoothing", "ridge", "local_trend"),
    *("recent_average", "last_week", "last_year", "yearly"),
)
NAIVE_BASELINES = (*BASELINES[:2], *BASELINES[6:9])  # what a person would try
YEARLY_BASELINE = BASELINES[9]
COSTLY_FORECAST = 2e-3  # seconds; from there on, forecasts count for more than training
SQUARED = frozenset({"rmsse", "mse", "rmse"})


@dataclass(frozen=True)
class Setup:
    """What a model is told about the job, apart from the data and its own parameters."""

    horizon: int  # steps to forecast from an origin, any gap included
    season: int
    levels: tuple[float, ...]  # of the quantiles, ascending
    metric: str
    seed: int = 0
    device: str = "cpu"
    year: int = 0  # steps back to the same time last year, weekday kept; 0 if steps have no dates
    week: int = 0  # steps in a week; 0 unless they are days or finer
    floor: float | None = None  # the user's bounds on every forecast
    cap: float | None = None

    @property
    def wants_mean(self) -> bool:
        """Whether the point forecast is the mean rather than the median."""
        return self.metric in SQUARED


class Trainer(Protocol):
    def advance(self, steps: int) -> float:
        """Train for more steps and return their mean loss."""

    def state(self) -> Arrays:
        """Everything needed to continue exactly from here."""

    def weights(self) -> Arrays:
        """Everything that a forecaster needs."""


@dataclass(frozen=True)
class Stepless:
    """The trainer of a family that fits in one go, and so has no steps to pause between."""

    fit: Callable[[], Arrays]

    def advance(self, steps: int) -> float:
        return 0.0

    def state(self) -> Arrays:
        return {}

    def weights(self) -> Arrays:
        return self.fit()


class Forecaster(Protocol):
    @property
    def context(self) -> int:
        """How many steps of history a forecast looks at."""

    def predict(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Forecast series rows[n] from column origins[n], reading no target at or after it.

        Returns (N, horizon, 1 + Q): the point forecast, then the quantiles.
        """


class FamilyModule(Protocol):
    def trainer(
        self, panel: Panel, params: Params, setup: Setup, state: Arrays | None = None
    ) -> Trainer: ...

    def forecaster(self, weights: Arrays, params: Params, setup: Setup) -> Forecaster: ...


@dataclass(frozen=True)
class DataSize:
    series: int
    length: int
    horizon: int
    covariates: int
    forecasts: int  # scored per fold
    past: int = 0  # of the covariates, those not known in advance


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Rough seconds on one core. Under a time limit, each part is rescaled by what is measured."""

    fit: float = 0.05  # once per fit, apart from its steps
    step: float = 1e-3
    forecast: float = 0  # of one series from one origin


@dataclass(frozen=True)
class Shape:
    """The data, as far as a family's ranges depend on them."""

    size: DataSize
    training: int  # steps in the shortest fold
    setup: Setup
    has_calendar: bool
    has_holidays: bool = False


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    """What the data do to one parameter. The user's own range is held only to `most_if_asked`."""

    only: bool | int | float | str | None = None  # the one value that is worth trying
    least: int | None = None
    most: int | None = None
    most_if_asked: int | None = None  # default: `most`


class Pretrained(Protocol):
    """Files that every fit of a family shares."""

    @property
    def name(self) -> str:
        """Of their folder, in a workspace or an export."""

    def find(self) -> Path | None:
        """Their folder on this machine, without a call to any other."""

    def fetch(self) -> Path:
        """Download them unless they are here."""

    def place(self, source: Path, target: Path, *, link: bool) -> None:
        """Check the files in `source`, and copy or link them into a new folder."""

    def use(self, folder: Path) -> None:
        """Have this process read them from a folder."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a family says about itself. The driver reads it, so it must import nothing heavy."""

    trains_with: tuple[str, ...] = ()  # modules that every worker needs
    forecasts_with: tuple[str, ...] = ()  # distributions that an export needs
    runs_on: Literal["torch", "jax", "cpu"] = "torch"  # the first two get a GPU if there is one
    preload: tuple[str, ...] = ()  # modules that a worker imports before its first fit
    loading: float = 0  # further seconds before a worker's first fit
    cost: Callable[[Params, DataSize], Cost] = lambda params, size: Cost()
    narrow: Callable[[Shape], Mapping[str, Narrowing]] = lambda shape: {}
    effort: str = "steps"  # the parameter to lower when a trial would take too long
    trust: float = 0.2  # its weight in a blend before any evidence, beside other families'
    is_default: bool = False
    pretrained: Pretrained | None = None


SOURCE_MODULE = "tuner_family_"  # begins the name of a module that was given as text
_loading = threading.Lock()


@dataclass(frozen=True)
class Family:
    """A family by name. A user's own comes with an import path, or with the text of its file."""

    name: str
    module: str | None = None
    source: str | None = None

    @property
    def is_built_in(self) -> bool:
        return self.module is None and self.source is None

    @cached_property
    def traits(self) -> Traits:
        """A user's code is run for them only if it has some."""
        if self.is_built_in or re.search(r"^TRAITS\b", self.text(), re.MULTILINE):
            return cast(Traits, getattr(self.load(), "TRAITS"))  # noqa: B009
        return Traits()

    def __getstate__(self) -> dict[str, str | None]:
        return {"name": self.name, "module": self.module, "source": self.source}

    def text(self) -> str:
        """The source of a user's own family."""
        found = importlib.util.find_spec(self.module) if self.module else None
        if found and found.origin:
            return importlib.util.decode_source(Path(found.origin).read_bytes())
        return self.source or ""

    def load(self) -> FamilyModule:
        if self.source is not None:
            return cast(FamilyModule, self._run_source(self.source))
        if self.is_built_in and self.name not in (*BASELINES, *BUILT_IN_MODELS):
            raise ValueError(f"unknown model family {self.name!r}")
        built_in = "baselines" if self.name in BASELINES else self.name
        module = importlib.import_module(self.module or f"tuner.models.{built_in}")
        return cast(FamilyModule, module)

    def _run_source(self, source: str) -> types.ModuleType:
        name = f"{SOURCE_MODULE}{self.name}_{hash(source) & 0xFFFFFFFF:x}"
        with _loading:
            if name not in sys.modules:
                module = sys.modules[name] = types.ModuleType(name)
                try:
                    exec(compile(source, f"{self.name}.py", "exec"), module.__dict__)
                except BaseException:
                    del sys.modules[name]
                    raise
            return sys.modules[name]
