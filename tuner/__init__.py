"""Hyperparameter tuning for time-series forecasting."""

import random
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tuner.errors import InputError, TunerError

if TYPE_CHECKING:
    from tuner.api import Job, check, compare, open_job, tune
    from tuner.export.format import load
    from tuner.export.model import Model
    from tuner.jobs.refit import refit

__all__ = [
    "InputError",
    "Job",
    "Model",
    "TunerError",
    "check",
    "compare",
    "load",
    "open_job",
    "refit",
    "tune",
]
_HOMES = {"Model": "export.format", "load": "export.format", "refit": "jobs.refit"}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `tuner --help` is quick and `tuner.load` needs little.
    if name not in __all__:
        raise AttributeError(f"module 'tuner' has no attribute {name!r}")
    state = random.getstate()  # rich draws from the caller's generator when it is imported
    module = import_module(f"tuner.{_HOMES.get(name, 'api')}")
    random.setstate(state)
    return getattr(module, name)
