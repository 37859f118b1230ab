"""The geometry of charts, which templates/charts.html draws as SVG.

Shapes stretch with the page while text keeps its size, so a chart reads at any width.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tuner.evaluation.metrics import band

SIDE = 999  # of the square that shapes are drawn in
MOST_POINTS = 600  # in one line or scatter, which bounds the size of a page
FEW_POINTS = 20  # get a dot each
Labels = Callable[[np.ndarray], list[str]]


class Tick(NamedTuple):
    place: float  # in percent of the axis
    text: str


class Shape(NamedTuple):
    style: str  # CSS classes
    path: str


@dataclass(frozen=True)
class Chart:
    shapes: list[Shape]
    x: list[Tick]
    y: list[Tick]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    @classmethod
    def around(cls, *values: np.ndarray | Sequence[float], margin: float = 0.05) -> "Axis":
        flat = np.concatenate([np.ravel(part) for part in values])
        seen = flat[np.isfinite(flat)]
        low, high = (float(seen.min()), float(seen.max())) if len(seen) else (0, 0)
        room = margin * (high - low) if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1
        return cls(low - room, high + room)

    def share(self, values: np.ndarray) -> np.ndarray:
        return (values - self.low) / (self.high - self.low)

    def ticks(self, values: np.ndarray, texts: Sequence[str]) -> list[Tick]:
        return list(map(Tick, (100 * self.share(values)).round(1).tolist(), texts))

    def round_ticks(self, unit: str = "", finest: float = 0) -> list[Tick]:
        """Two to five round numbers."""
        least = (self.high - self.low) / 5
        power = 10.0 ** math.floor(math.log10(least))
        step = max(next(power * n for n in (1, 2, 5, 10) if power * n > least), finest)
        values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return self.ticks(values, [_tick_text(value, step) + unit for value in values.tolist()])

    def time_ticks(self, labels: Labels) -> list[Tick]:
        """Up to five evenly spaced panel columns, clear of both ends."""
        width = round(self.high - self.low)
        step = max(round(width / 5), 1)
        count = min(math.ceil(width / step), 5)
        offsets = step * np.arange(count)
        columns = math.ceil(self.low) + (width - 1 - offsets[-1]) // 2 + offsets
        return self.ticks(columns, labels(columns))


def _tick_text(value: float, step: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M")):
        if abs(value) >= size and step >= size / 100:
            return f"{value / size:,.10g}{suffix}"
    return f"{value:,.12g}"


@dataclass(frozen=True)
class Plane:
    x: Axis
    y: Axis

    def line(self, style: str, x: np.ndarray, y: np.ndarray) -> Shape:
        """Broken at NaN. A value between two gaps shows as a dot."""
        kept = _extremes(y)
        runs = [self._points(x[kept][run], y[kept][run]) for run in _runs(y[kept])]
        return Shape(f"line {style}", "".join(f"M{' '.join(run)}h0" for run in runs))

    def dots(self, style: str, x: np.ndarray, y: np.ndarray) -> Shape:
        seen = ~np.isnan(y)
        return Shape(f"dots {style}", "".join(f"M{at}h0" for at in self._points(x[seen], y[seen])))

    def area(self, style: str, x: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Shape:
        path = ""
        for run in _runs(lower):
            kept = run[thinned(len(run))]
            at = x[kept]
            if len(kept) == 1:  # a bar
                kept, at = kept.repeat(2), at + np.array([-0.3, 0.3])
            edges = self._points(at, upper[kept]) + self._points(at, lower[kept])[::-1]
            path += f"M{' '.join(edges)}z"
        return Shape(style, path)

    def _points(self, x: np.ndarray, y: np.ndarray) -> list[str]:
        across = (SIDE * self.x.share(x)).round().astype(int)
        down = (SIDE * (1 - self.y.share(y))).round().astype(int)
        return list(map("{},{}".format, across.tolist(), down.tolist()))


def thinned(count: int, most: int = MOST_POINTS) -> np.ndarray:
    """Evenly spread positions among `count`, the first and last included."""
    if count <= most:
        return np.arange(count)
    return np.linspace(0, count - 1, most).round().astype(int)


def _extremes(values: np.ndarray) -> np.ndarray:
    """Positions of each stretch's lowest and highest value: even spacing would miss the peaks."""
    if len(values) <= MOST_POINTS:
        return np.arange(len(values))
    size = math.ceil(2 * len(values) / MOST_POINTS)
    stretches = np.pad(values, (0, -len(values) % size), constant_values=np.nan).reshape(-1, size)
    found = [np.nan_to_num(sign * stretches, nan=np.inf).argmin(axis=1) for sign in (1, -1)]
    return np.unique(np.array(found) + size * np.arange(len(stretches)))


def _runs(values: np.ndarray) -> list[np.ndarray]:
    """Positions of the stretches without NaN."""
    seen = np.flatnonzero(~np.isnan(values))
    return np.split(seen, np.flatnonzero(np.diff(seen) > 1) + 1) if len(seen) else []


def history_steps(horizon: int, season: int) -> int:
    """How much history a forecast is shown with: three horizons, or two seasons if those fit."""
    return max(3 * horizon, min(2 * season, 6 * horizon), 12)


def history_chart(values: np.ndarray, labels: Labels) -> Chart:
    columns = np.arange(len(values))
    plane = Plane(Axis(-0.5, len(values) - 0.5), Axis.around(values))
    line = plane.line("actual", columns, values)
    return Chart([line], plane.x.time_ticks(labels), plane.y.round_ticks())


def forecast_chart(
    values: np.ndarray,
    first: int,
    start: int,
    forecast: np.ndarray,
    levels: tuple[float, ...],
    labels: Labels,
) -> Chart:
    """`values` run from column `first`, and the (steps, 1 + Q) `forecast` from column `start`.

    Either may hold NaN. Without `levels` there is no band.
    """
    past, ahead = first + np.arange(len(values)), start + np.arange(len(forecast))
    point, edges = forecast[:, 0], [forecast[:, 1 + at] for at in band(levels) if levels]
    plane = Plane(Axis(first - 0.5, ahead[-1] + 0.5), Axis.around(values, point, *edges))
    shaded = np.array([start - 0.5, plane.x.high])
    shapes = [plane.area("ahead", shaded, np.full(2, plane.y.low), np.full(2, plane.y.high))]
    shapes += [plane.area("band", ahead, *edges)] if edges else []
    shapes += [plane.line("actual", past, values), plane.line("forecast", ahead, point)]
    if np.count_nonzero(~np.isnan(point)) <= FEW_POINTS:
        shapes.append(plane.dots("forecast", ahead, point))
    return Chart(shapes, plane.x.time_ticks(labels), plane.y.round_ticks())
