"""Draws forecasts with their bands, against the values of a series."""

import os
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from tuner.data import Dataset
from tuner.errors import InputError
from tuner.evaluation.metrics import band
from tuner.report.style import (
    BLUE,
    INK,
    Picture,
    label,
    panels,
    short_time,
    shortened,
    styled,
    thinned,
)

MOST_SERIES = 12
DEFAULT_SERIES = 6
FEW_POINTS = 40  # get a marker each
FORMATS = (".png", ".svg", ".pdf")


def band_name(levels: tuple[float, ...]) -> str:
    low, high = (levels[position] for position in band(levels))
    return f"{low * 100:g}% to {high * 100:g}%"


def draw_forecast(
    axes: Axes,
    dataset: Dataset,
    row: int,
    start: int,
    forecast: np.ndarray,
    levels: tuple[float, ...],
    title: str,
) -> None:
    """`forecast` is (steps, 1 + Q) from panel column `start`, with NaN where there is none."""
    stop, context = start + len(forecast), max(len(forecast), 2 * dataset.schema.season, 12)
    first = max(start - min(context, 4 * len(forecast) + 24), 0)
    values = dataset.panel.y[row, first:stop]
    shown = thinned(len(values))
    # Without a marker, a value between two gaps would not show.
    marker = "." if len(values) <= FEW_POINTS or np.isnan(values).mean() > 0.2 else ""
    axes.plot(first + shown, values[shown], color=INK, linewidth=1, marker=marker, markersize=3)

    shown = thinned(len(forecast))
    columns, point, quantiles = start + shown, forecast[shown, 0], forecast[shown, 1:]
    low, high = band(levels)
    isolated = np.isnan(np.diff(point)).all()
    for lower, upper in {(low, high), ((3 * low + high + 2) // 4, (low + 3 * high + 1) // 4)}:
        edges = (columns, quantiles[:, lower], quantiles[:, upper])
        if isolated:
            axes.vlines(*edges, color=BLUE, alpha=0.25, linewidth=6)
        else:
            axes.fill_between(*edges, color=BLUE, alpha=0.17, linewidth=0)
    marker = "." if isolated or len(point) <= FEW_POINTS else ""
    axes.plot(columns, point, color=BLUE, marker=marker, markersize=4)

    ticks = np.unique(np.linspace(first, stop - 1, 7)[1::2].round().astype(int))
    axes.set_xticks(ticks, [short_time(time) for time in dataset.times(ticks).astype(str)])
    axes.margins(x=0.02)
    label(axes, title)


def choose_rows(dataset: Dataset, series: list[str]) -> np.ndarray:
    """The named series, or else the first few."""
    names = dataset.series_names()
    if not series:
        return np.arange(min(len(names), DEFAULT_SERIES))
    if unknown := [name for name in series if name not in names]:
        raise InputError(f"there is no series {unknown[0]!r}; names look like {names[0]!r}")
    if len(series) > MOST_SERIES:
        raise InputError(f"one plot holds up to {MOST_SERIES} series, not {len(series)}")
    return np.array([names.index(name) for name in series])


def plot_forecasts(
    dataset: Dataset,
    rows: np.ndarray,
    starts: np.ndarray,
    forecasts: np.ndarray,
    levels: tuple[float, ...],
) -> Picture:
    """One panel for each of N series; `forecasts` is (N, horizon, 1 + Q)."""
    names, count = dataset.series_names(), len(rows)
    with styled():
        figure, axes = panels(count, 1 if count <= 3 else 2, 2.4)
        for panel, row, start, forecast in zip(axes, rows, starts, forecasts, strict=True):
            draw_forecast(panel, dataset, row, start, forecast, levels, shortened(names[row], 45))
        key = f"Forecast and {band_name(levels)} band"
        key += f"; {count} of {len(names):,} series" if count < len(names) else ""
        figure.text(0.98, 0.05 / figure.get_figheight(), key, color=BLUE, ha="right")
    return figure


def save_plot(figure: Picture, file: str | os.PathLike[str]) -> None:
    if Path(file).suffix.lower() not in FORMATS:
        raise InputError(f"cannot write {file}: a plot is one of {', '.join(FORMATS)}")
    try:
        with styled():
            figure.savefig(file, dpi=130)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
