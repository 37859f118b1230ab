"""The two interfaces of a model family, and how a family's module is found.

A family is a module with two functions, `trainer` and `forecaster`, beside a YAML search space.
"""

import importlib
import sys
import threading
import types
from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np

from tuner.metrics import SQUARED
from tuner.panel import Arrays, Panel
from tuner.spec import BUILT_IN_MODELS

Params = dict[str, Any]

NAIVE_BASELINES = ("naive", "seasonal_naive")
BASELINES = (*NAIVE_BASELINES, "seasonal_median", "smoothing", "ridge", "local_trend")
TORCH_MODELS = frozenset({"informer", "mlp"})
JAX_MODEL = "hierarchical"


@dataclass(frozen=True)
class Setup:
    """What a model is told about the job, apart from the data and its own parameters."""

    horizon: int  # steps to forecast from an origin, any gap included
    season: int
    levels: tuple[float, ...]  # of the quantiles, ascending
    metric: str
    seed: int = 0
    device: str = "cpu"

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

    def load(self) -> FamilyModule:
        if self.source is not None:
            return cast(FamilyModule, self._run_source(self.source))
        if self.is_built_in and self.name not in (*BASELINES, *BUILT_IN_MODELS):
            raise ValueError(f"unknown model family {self.name!r}")
        built_in = "baselines" if self.name in BASELINES else self.name
        module = importlib.import_module(self.module or f"tuner.models.{built_in}")
        return cast(FamilyModule, module)

    def _run_source(self, source: str) -> types.ModuleType:
        name = f"tuner_family_{self.name}_{hash(source) & 0xFFFFFFFF:x}"
        with _loading:
            if name not in sys.modules:
                module = sys.modules[name] = types.ModuleType(name)
                try:
                    exec(compile(source, f"{self.name}.py", "exec"), module.__dict__)
                except BaseException:
                    del sys.modules[name]
                    raise
            return sys.modules[name]
