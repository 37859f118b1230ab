"""A panel as tensors, from which the neural models take windows by index."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tuner.evaluation.metrics import SCALE_FREE, naive_error
from tuner.family import Setup
from tuner.models.history import covariate_moments, fill_targets, moments, standard_covariates
from tuner.panel import Arrays, Panel


def target_scale(y: np.ndarray) -> np.ndarray:
    """(2, S) centre and spread of each series. A constant series has spread 0."""
    return np.array(moments(y, 1))


def fit_statistics(panel: Panel, calendar: str) -> Arrays:
    """What standardises a panel's inputs, and what sizes a network for them."""
    static = np.array(moments(panel.static, 0))
    static[1] = np.where(static[1] > 0, static[1], 1)
    fields = len(panel.calendar_sizes)
    # The slowest field, usually the month, invites overfitting unless there are years of data.
    used = {"none": 0, "short": max(fields - 1, min(fields, 1)), "all": fields}[calendar]
    return covariate_moments(panel) | {
        "target_scale": target_scale(panel.y),
        "static_moments": static,
        "calendar_sizes": panel.calendar_sizes[:used],
        "group_sizes": panel.groups.max(axis=0, initial=0) + 1,
    }


@dataclass(frozen=True)
class Sizes:
    """The widths of a network's inputs and outputs, and where it runs."""

    horizon: int
    season: int
    outputs: int  # per step
    known: int = 0
    past: int = 0
    static: int = 0
    calendar: int = 0
    groups: tuple[int, ...] = ()
    device: str = "cpu"

    @classmethod
    def of(cls, stats: Arrays, setup: Setup, outputs: int) -> "Sizes":
        known, past, static = (stats[f"{n}_moments"].shape[-1] for n in ("known", "past", "static"))
        calendar, groups = int(stats["calendar_sizes"].sum()), tuple(stats["group_sizes"].tolist())
        widths = (outputs, known, past, static, calendar)
        return cls(setup.horizon, setup.season, *widths, groups, setup.device)


def _error_weights(panel: Panel, spread: np.ndarray, setup: Setup) -> np.ndarray:
    """Per series, what turns a standardised error into the metric's terms; about 1 on average."""
    weight = spread
    if setup.metric in SCALE_FREE:
        power = 2 if setup.wants_mean else 1
        unit = naive_error(panel.y, setup.season, power) ** (1 / power)
        weight = spread / np.maximum(unit, 0.02 * spread + 1e-300)
    return weight / (weight[spread > 0].mean() if spread.any() else 1)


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
        self.known = self._laid_out(standard_covariates(panel, "known", stats))
        self.past = self._laid_out(standard_covariates(panel, "past", stats))

        self.firsts = torch.as_tensor(np.isnan(panel.y).argmin(axis=1), device=self.device)

        sizes = stats["calendar_sizes"]
        columns = [np.eye(size)[panel.calendar[:, field]] for field, size in enumerate(sizes)]
        empty = np.zeros((len(panel.calendar), 0))
        self.calendar = self._laid_out(np.concatenate([empty, *columns], axis=1)[None])
        mean, deviation = stats["static_moments"]
        self.static = self._tensor(np.clip(np.nan_to_num((panel.static - mean) / deviation), -8, 8))
        # Row 0 of an embedding table is never trained: it stands for ids that are new.
        offsets = np.cumsum(stats["group_sizes"]) - stats["group_sizes"] + 1
        codes = np.where(panel.groups < 0, 0, panel.groups + offsets)
        self.groups = torch.as_tensor(codes, dtype=torch.int64, device=self.device)

    def loss_weights(self, panel: Panel, spread: np.ndarray, setup: Setup) -> Tensor:
        """Laid out like `y`: each target's weight in the loss, and 0 where it is missing."""
        weights = ~np.isnan(panel.y) * _error_weights(panel, spread, setup)[:, None]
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
        return _slices(values, self.starts, self.source.context + start, stop - start)

    def known(self, start: int, stop: int) -> Tensor:
        return self.take(self.source.known, start, stop)

    def past(self, steps: int) -> Tensor:
        return _slices(self.source.past, self.observed_starts, self.source.context - steps, steps)

    def calendar(self, start: int, stop: int) -> Tensor:
        first = self.source.context + start
        return _slices(self.source.calendar, self.origins, first, stop - start)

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


class Scaled(NamedTuple):
    """A batch of history as a network takes it. Its forecast is base + unit * output."""

    x: Tensor  # (B, lookback)
    base: Tensor  # (B, 1 or horizon)
    unit: Tensor  # (B, 1)
    history: Tensor  # (B, context), standardised per series only


def scale_window(history: Tensor, lookback: int, scaler: str, season: int, horizon: int) -> Scaled:
    y = history[:, -lookback:]
    if scaler == "series":
        return Scaled(y, torch.zeros_like(y[:, :1]), torch.ones_like(y[:, :1]), history)
    if scaler == "seasonal" and lookback >= 2 * season:
        change = y[:, season:] - y[:, :-season]
        unit = change.abs().mean(dim=1, keepdim=True) + 1e-3
        shape = scale_window(y, season, "window", season, horizon).x
        base = repeat_cycle(y[:, -season:], horizon)
        return Scaled(torch.cat([change / unit, shape], dim=1), base, unit, history)
    if scaler in ("mean", "last"):
        base = y.mean(dim=1, keepdim=True) if scaler == "mean" else y[:, -1:]
        return Scaled(y - base, base, torch.ones_like(base), history)
    unit = (y - y.mean(dim=1, keepdim=True)).abs_().mean(dim=1, keepdim=True) + 0.02
    return Scaled((y - y[:, -1:]) / unit, y[:, -1:], unit, history)


def repeat_cycle(cycle: Tensor, steps: int) -> Tensor:
    """The last axis, repeated or cut to `steps`."""
    times = -(-steps // cycle.shape[-1])
    return (cycle.tile(times) if times > 1 else cycle)[..., :steps]
