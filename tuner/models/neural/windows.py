"""A panel as tensors, from which the neural models take windows by index."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from tuner.family import Setup
from tuner.models import calendar
from tuner.models.history import (
    fill_targets,
    standard_covariates,
)
from tuner.models.neural import dates
from tuner.models.neural.statistics import error_weights
from tuner.panel import Arrays, Panel


class WindowSource:
    """Standardised series laid end to end, each padded so that any window is one slice."""

    def __init__(
        self, panel: Panel, scale: np.ndarray, stats: Arrays, context: int, setup: Setup
    ) -> None:
        self.context, self.device = context, setup.device
        self.stride = context + panel.length + setup.horizon
        centre, spread = scale[0, :, None], np.where(scale[1] > 0, scale[1], 1)[:, None]
        self.y = self._laid_out((fill_targets(panel.y) - centre) / spread)
        self.zeros = self._tensor(-centre / spread)
        trust = stats.get("known_trust", 1)
        self.known = self._laid_out(standard_covariates(panel, "known", stats) * trust)
        self.past = self._laid_out(standard_covariates(panel, "past", stats))

        self.firsts = torch.as_tensor(np.isnan(panel.y).argmin(axis=1), device=self.device)

        sizes = stats["calendar_sizes"]
        # The columns that are 1 in a one-hot row, which is made only for the steps of a batch.
        hot = panel.calendar[None, :, : len(sizes)] + np.cumsum(sizes) - sizes
        self.calendar, self.calendar_width = self._laid_out(hot).long(), int(sizes.sum())
        dated = calendar.inputs_of(stats)
        self.waves = self._laid_out(dates.waves(panel, dated))
        if "holidays" in dated:
            self.holidays = self._laid_out(calendar.holiday_effects(panel, stats), "constant")
            self.regions = self._tensor(calendar.regions_of(panel)).long()
        if "last_year" in dated:
            then = (calendar.last_year(panel, setup) - centre) / spread
            self.span = dates.smoothing_span(setup)
            self.last_year = self._laid_out(dates.with_trailing_mean(then, self.span))

        mean, deviation = stats["static_moments"]
        self.static = self._tensor(np.clip(np.nan_to_num((panel.static - mean) / deviation), -8, 8))
        # Row 0 of an embedding table is never trained: it stands for ids that are new.
        offsets = np.cumsum(stats["group_sizes"]) - stats["group_sizes"] + 1
        codes = np.where(panel.groups < 0, 0, panel.groups + offsets)
        self.groups = torch.as_tensor(codes, dtype=torch.int64, device=self.device)

    def loss_weights(self, panel: Panel, spread: np.ndarray, setup: Setup) -> Tensor:
        """Laid out like `y`: each target's weight in the loss, and 0 where it is missing."""
        weights = ~np.isnan(panel.y) * error_weights(panel, spread, setup)[:, None]
        if panel.weight is not None and panel.weight[weights > 0].any():
            weights *= panel.weight * (weights.sum() / (weights * panel.weight).sum())
        return self._laid_out(weights, "constant")

    def batch(self, rows: Tensor, origins: Tensor) -> "Batch":
        starts = torch.add(origins, rows, alpha=self.stride)
        return Batch(self, rows, origins, starts, starts)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _laid_out(self, values: np.ndarray, mode: str = "edge") -> Tensor:
        values = values[:, : self.stride - self.context].astype(np.float32, copy=False)
        after = self.stride - self.context - values.shape[1]
        padding = [(0, 0), (self.context, after), *[(0, 0)] * (values.ndim - 2)]
        return self._tensor(np.pad(values, padding, mode)).flatten(0, 1)  # type: ignore[call-overload]


def _slices(values: Tensor, starts: Tensor, first: int, length: int) -> Tensor:
    """values[start + first :][:length] for each start. Only the result is copied."""
    values = values[first:]
    shape = (len(values) - length + 1, length, *values.shape[1:])
    view = values.as_strided(shape, (values.stride(0), *values.stride()))
    return view[starts] if view.is_cuda else view.index_select(0, starts)


@dataclass(frozen=True)
class Batch:
    """B windows. Offsets count from the origin: -1 is the last step seen."""

    source: WindowSource
    rows: Tensor
    origins: Tensor
    starts: Tensor
    observed_starts: Tensor  # these stay behind when a recursive forecast moves on

    def take(self, values: Tensor, start: int, stop: int) -> Tensor:
        return self._from(self.starts, values, start, stop)

    def known(self, start: int, stop: int) -> Tensor:
        return self.take(self.source.known, start, stop)

    def past(self, steps: int) -> Tensor:
        return _slices(self.source.past, self.observed_starts, self.source.context - steps, steps)

    def calendar(self, start: int, stop: int, every: int = 1) -> Tensor:
        """One-hot, at `start` and then every so many steps."""
        source = self.source
        steps = torch.arange(start, stop, every, device=source.device) + source.context
        hot = source.calendar.index_select(0, (self.origins[:, None] + steps).flatten())
        rows = torch.zeros(len(hot), source.calendar_width, device=source.device)
        return rows.scatter_(1, hot, 1).unflatten(0, (-1, len(steps)))

    def waves(self, start: int, stop: int) -> Tensor:
        return self._from(self.origins, self.source.waves, start, stop)

    def holidays(self, start: int, stop: int) -> Tensor:
        """What holidays add to each step, in the standardised units of a series."""
        regions = self.source.regions.index_select(0, self.rows)
        starts = torch.add(self.origins, regions, alpha=self.source.stride)
        return self._from(starts, self.source.holidays, start, stop)

    def last_year(self, start: int, stop: int) -> Tensor:
        """(B, 2, steps) as `last_year_curves`, from a start before the origin."""
        window = self.take(self.source.last_year, start, stop)
        return dates.last_year_curves(window, -start, self.source.span)

    def at_origin(self) -> list[Tensor]:
        """The calendar, static covariates and waves of the first step forecast, where any are."""
        source = self.source
        return [
            *([self.calendar(0, 1)] if source.calendar_width else []),
            *([self.static()] if source.static.shape[1] else []),
            *([self.waves(0, 1)] if source.waves.shape[1] else []),
        ]

    def age(self) -> Tensor:
        """(B,) steps of real history; before them a window is padding."""
        return self.origins - self.source.firsts.index_select(0, self.rows)

    def static(self) -> Tensor:
        return self.source.static.index_select(0, self.rows)

    def id_codes(self) -> Tensor:
        return self.source.groups.index_select(0, self.rows)

    def zero(self) -> Tensor:
        """(B, 1) where the user's zero lies in the standardised units of each series."""
        return self.source.zeros.index_select(0, self.rows)

    def moved_on(self, steps: int) -> "Batch":
        return replace(self, origins=self.origins + steps, starts=self.starts + steps)

    def _from(self, starts: Tensor, values: Tensor, start: int, stop: int) -> Tensor:
        return _slices(values, starts, self.source.context + start, stop - start)
