"""`Model.plot`: forecasts with their bands, as a matplotlib figure."""

import io
import os
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tuner.data import Dataset
from tuner.errors import InputError
from tuner.evaluation.metrics import band
from tuner.report.chart import FEW_POINTS, history_steps
from tuner.report.wording import band_name, times

MOST_SERIES = 12
DEFAULT_SERIES = 6
TITLE_WIDTH, TITLE_LINES = 55, 4
FORMATS = (".png", ".svg", ".pdf")
INK, MUTED, BLUE = "#1f2933", "#7b8794", "#1f6fb2"
SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a series may be named "$5 to $10"
    "text.usetex": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": 1.3,
}


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        with _styled():
            self.savefig(image, format="png")
        return image.getvalue()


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
    across = 1 if count <= 3 else 2
    down = -(-count // across)
    with _styled():
        figure = Picture(figsize=(10, 2.4 * down), layout="constrained")
        for number, (row, start, forecast) in enumerate(zip(rows, starts, forecasts, strict=True)):
            axes = figure.add_subplot(down, across, number + 1, title=_title(names[row]))
            _draw(axes, dataset, row, start, forecast, levels)
        key = f"Forecast and {band_name(levels)} band"
        key += f"; {count} of {len(names):,} series" if count < len(names) else ""
        figure.supxlabel(key, x=0.99, ha="right", color=BLUE, size=9)
    return figure


def save_plot(figure: Picture, file: str | os.PathLike[str]) -> None:
    if Path(file).suffix.lower() not in FORMATS:
        raise InputError(f"cannot write {file}: a plot is one of {', '.join(FORMATS)}")
    try:
        with _styled():
            figure.savefig(file, dpi=130)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None


def _draw(
    axes: Axes,
    dataset: Dataset,
    row: int,
    start: int,
    forecast: np.ndarray,
    levels: tuple[float, ...],
) -> None:
    first = max(start - history_steps(len(forecast), dataset.schema.season), 0)
    values = dataset.panel.y[row, first:start]
    # Without a marker, a value between two gaps would not show.
    marker = "." if len(values) <= FEW_POINTS or np.isnan(values).mean() > 0.2 else ""
    axes.plot(first + np.arange(len(values)), values, color=INK, lw=1, marker=marker, ms=3)

    ahead = start + np.arange(len(forecast))
    lower, upper = (forecast[:, 1 + position] for position in band(levels))
    if len(ahead) == 1:
        axes.vlines(ahead, lower, upper, color=BLUE, alpha=0.25, linewidth=6)
    else:
        axes.fill_between(ahead, lower, upper, color=BLUE, alpha=0.2, linewidth=0)
    axes.plot(ahead, forecast[:, 0], color=BLUE, marker="." * (len(ahead) <= FEW_POINTS), ms=4)

    ticks = np.unique(np.linspace(first, ahead[-1], 7)[1::2].round().astype(int))
    axes.set_xticks(ticks, [time.replace(" ", "\n", 1) for time in times(dataset, ticks)])
    axes.yaxis.set_major_formatter("{x:,.10g}")
    axes.locator_params("y", nbins=4)
    axes.margins(x=0.02)


def _title(name: str) -> str:
    """Wrapped rather than cut: long names tend to differ only late."""
    text = "".join(character if character.isprintable() else " " for character in name)
    return textwrap.fill(text, TITLE_WIDTH, max_lines=TITLE_LINES, placeholder="…")


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        # The viewer draws an SVG's text, with fonts that matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield
