"""Out-of-fold forecasts on disk. Only the trials that an ensemble could still use keep theirs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tuner.store.state import JobState, Trial
from tuner.system.files import replacing

KEPT_TRIALS = 12
KEPT_PER_FAMILY = 2


def contenders(state: JobState) -> list[Trial]:
    """The baselines, the starts, the best trials, and the best few of each family; best first."""
    kept: list[Trial] = []
    for trial in state.ranked():
        trials = [other for other in kept if not other.is_baseline]
        relatives = sum(other.model == trial.model for other in trials)
        is_near_the_top = len(trials) < KEPT_TRIALS or relatives < KEPT_PER_FAMILY
        if trial.is_baseline or trial.is_start or is_near_the_top:
            kept.append(trial)
    return kept


@dataclass(frozen=True)
class ForecastStore:
    folder: Path

    def save(self, trial: int, fold: int, forecast: np.ndarray) -> None:
        with replacing(self.folder / f"{trial}_{fold}.npy") as draft:
            np.save(draft, forecast)

    def has(self, trial: int, fold: int) -> bool:
        return (self.folder / f"{trial}_{fold}.npy").exists()

    def load(self, trial: int, fold: int) -> np.ndarray:
        return np.load(self.folder / f"{trial}_{fold}.npy", mmap_mode="r")

    def sweep(self, state: JobState) -> None:
        needed = {trial.number for trial in contenders(state)} | state.unfinished.keys()
        for file in self.folder.glob("*.npy"):
            if int(file.stem.partition("_")[0]) not in needed:
                file.unlink()
