"""The look that all figures share. Axes are placed by hand: a layout engine draws twice."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, FAINT, BLUE, ORANGE = "#1f2933", "#7b8794", "#e4e7eb", "#1f6fb2", "#d9730d"
FAMILY_COLOURS = (BLUE, ORANGE, "#2e8b57", "#8e5bb5", "#c2415d", "#1d9aa5")
WIDTH = 10.0  # inches
MOST_POINTS = 600  # in one line or scatter, which bounds the report's size
SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a series may be named "$5 to $10"
    "text.usetex": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # or each title is measured against every tick label
    "axes.formatter.useoffset": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": 1.3,
}


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        # The browser draws an SVG's text, with fonts that matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panels(
    count: int, columns: int, height: float, width: float = WIDTH
) -> tuple[Picture, list[Axes]]:
    """A figure of `count` axes in rows, each row `height` inches high."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure, cell = Picture(figsize=(width, rows * height)), width / columns
    made = []
    for position in range(count):
        row, column = divmod(position, columns)
        left, bottom = (column * cell + 0.65) / width, (rows - row - 1 + 0.45 / height) / rows
        axes = figure.add_axes((left, bottom, (cell - 0.85) / width, (1 - 0.75 / height) / rows))
        axes.locator_params(nbins=4)
        made.append(axes)
    return figure, made


def label(axes: Axes, title: str, x: str = "") -> None:
    axes.set_title(title)
    # Fixed places spare matplotlib from measuring the tick labels.
    axes.yaxis.set_label_coords(0, 0.5)
    axes.xaxis.set_label_coords(0.5, -0.27 * axes.figure.dpi / axes.bbox.height)
    axes.set_xlabel(x)


def thinned(count: int, most: int = MOST_POINTS) -> np.ndarray:
    """Evenly spread positions among `count`, the first and last included."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def shortened(text: str, length: int) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= length else f"{text[: length - 1]}…"


def short_time(text: str) -> str:
    """Without the zone, and without seconds that are zero."""
    return re.sub(r"( \d\d:\d\d):00([+-].*)?$", r"\1", text)


def as_svg(figure: Figure) -> str:
    """An element to place in HTML, which needs no prolog, metadata or namespaces."""
    text = io.StringIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", metadata=blank)
    opening, _, body = text.getvalue().partition("<svg")[2].partition(">")
    return "<svg" + re.sub(r' (xmlns\S*|width|height)="[^"]*"', "", opening) + ">" + body
