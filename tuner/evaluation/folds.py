"""Rolling-origin validation: where each fold stops training, and where it forecasts from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fold:
    """Train on columns first..cutoff-1, then forecast from `count` origins `step` apart."""

    first: int
    cutoff: int
    count: int
    step: int
    series: int | None = None  # the most that are scored, if costly forecasts call for fewer
    # Columns are those of a series that ends with the panel. For another, they move with its end.
    own_ends: bool = False

    @property
    def origins(self) -> range:
        return range(self.cutoff, self.cutoff + self.step * self.count, self.step)


@dataclass(frozen=True)
class Validation:
    folds: tuple[Fold, ...]  # oldest first
    holdout: Fold | None
    final: Fold  # all the data; scores nothing
