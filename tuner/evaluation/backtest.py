"""A model's forecasts of every validation and holdout point, beside what happened."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from tuner.evaluation.metrics import Truth
from tuner.system.files import replacing

HOLDOUT = "holdout"
_TRUTH_ARRAYS = [field.name for field in fields(Truth) if field.name != "levels"]


@dataclass(frozen=True)
class Part:
    name: str  # "fold 1" and on, or "holdout"
    truth: Truth
    forecast: np.ndarray  # (N, H, 1 + Q), finished as the export would finish it
    baseline: np.ndarray | None = None  # on the holdout, that of the best naive model


@dataclass(frozen=True)
class Backtest:
    parts: list[Part]  # oldest first

    @property
    def holdout(self) -> Part | None:
        return next((part for part in self.parts if part.name == HOLDOUT), None)

    def save(self, path: Path) -> None:
        arrays = {"names": np.array([part.name for part in self.parts])}
        arrays["levels"] = np.array(self.parts[0].truth.levels)
        for part in self.parts:
            values = {name: getattr(part.truth, name) for name in _TRUTH_ARRAYS}
            values |= {"forecast": part.forecast, "baseline": part.baseline}
            arrays |= {f"{part.name}/{k}": v for k, v in values.items() if v is not None}
        with replacing(path) as draft:
            np.savez(draft, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Backtest":
        with np.load(path) as stored:
            levels, parts = tuple(stored["levels"].tolist()), []
            for name in stored["names"].tolist():
                truth = Truth(
                    **{k: stored.get(f"{name}/{k}") for k in _TRUTH_ARRAYS}, levels=levels
                )
                parts.append(
                    Part(name, truth, stored[f"{name}/forecast"], stored.get(f"{name}/baseline"))
                )
        return cls(parts)
