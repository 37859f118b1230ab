"""The report's views of the search: score against time, and against each hyperparameter."""

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tuner.planning.space import Dimension, Value
from tuner.report.importance import Study
from tuner.report.style import (
    FAINT,
    INK,
    MUTED,
    WIDTH,
    as_svg,
    label,
    panels,
    shortened,
    thinned,
)
from tuner.store.state import JobState

COLUMNS = 6
# Inches: a parameter's cell, its plotting area, and that area's place in the cell.
CELL = np.array([(WIDTH - 0.5) / COLUMNS, 1.45])
AREA, INSET = CELL - (0.14, 0.65), np.array([0.55, 0.37])
MOST_TRIALS = 250


def _ceiling(scores: np.ndarray) -> float:
    """The top of a score axis, so that one diverged trial does not flatten the others."""
    best, middle = scores.min(), np.median(scores)
    return float(min(scores.max(), max(best + 4 * (middle - best), 1.5 * best) or np.inf))


def progress_chart(state: JobState, colours: dict[str, str], metric: str) -> str | None:
    trials = [trial for trial in state.trials.values() if trial.score is not None]
    if not trials:
        return None
    trials.sort(key=lambda trial: trial.elapsed or 0)
    times, scores = np.array([(trial.elapsed, trial.score) for trial in trials], float).T
    figure, (axes,) = panels(1, 1, 2.8)
    end = max(state.elapsed, times[-1])
    best = np.minimum.accumulate(scores)
    gains = np.flatnonzero(np.diff(best, prepend=np.inf))
    axes.step([*times[gains], end], [*best[gains], best[-1]], where="post", color=INK, linewidth=1)
    shown, top = np.union1d(thinned(len(trials)), gains), max(_ceiling(scores), scores[0])
    for family, colour in colours.items():
        own = shown[[trials[position].model == family for position in shown]]
        for marker, part in (("o", own[scores[own] <= top]), ("^", own[scores[own] > top])):
            axes.plot(times[part], np.minimum(scores[part], top), marker, color=colour, ms=4.5)
    if baseline := next((trial for trial in state.ranked() if trial.is_baseline), None):
        axes.plot([0, end], [baseline.score or 0] * 2, color=MUTED, linestyle="--", linewidth=1)
    axes.set_xlim(left=0)
    label(axes, f"{metric} on the folds", "seconds")
    return as_svg(figure)


def parameters_chart(study: Study, colour: str) -> str:
    """A small panel per parameter. They are drawn without axes, which would take 30 ms each."""
    rows = -(-len(study.effects) // COLUMNS)
    figure = Figure(figsize=(WIDTH, rows * CELL[1]))
    inches = figure.dpi_scale_trans

    def write(place: np.ndarray, text: str, align: str, colour: str = MUTED, size: int = 8) -> None:
        figure.text(place[0], place[1], text, transform=inches, ha=align, color=colour, size=size)

    best, worst = study.scores.min(), _ceiling(study.scores)
    heights = 0.07 + 0.86 * np.clip((study.scores - best) / (worst - best or 1), 0, 1)
    shown, leader = thinned(len(heights), MOST_TRIALS), study.scores.argmin()
    frames, dots, leaders = [], [], []
    for position, effect in enumerate(study.effects):
        row, column = divmod(position, COLUMNS)
        corner = CELL * (column, rows - row - 1) + INSET
        frames.append(corner + AREA * [(0, 0), (1, 0), (1, 1), (0, 1)])
        points = corner + AREA * np.column_stack([0.04 + 0.92 * effect.positions, heights])
        dots.append(points[shown])
        leaders.append(points[leader])
        share = "" if effect.share is None else f"  {effect.share:.0%}"
        title = shortened(effect.name, 17) + share
        write(corner + np.array([0, AREA[1] + 0.06]), title, "left", INK, 9)
        marks = _marks(effect.dimension)
        is_crowded = len(marks) * max(len(text) for _, text, _ in marks) > 21
        for number, (place, text, align) in enumerate(marks):
            drop = 0.27 if is_crowded and number % 2 else 0.14
            write(corner + np.array([AREA[0] * place, -drop]), text, align)
        for height, score in ((0.03, best), (0.89, worst)) if column == 0 else ():
            write(corner + np.array([-0.04, AREA[1] * height]), f"{score:.4g}", "right")

    figure.add_artist(PolyCollection(frames, transform=inches, color=FAINT, alpha=0.45, lw=0))
    looks: list[dict] = [{"color": colour, "ms": 4, "mew": 0, "alpha": 0.7}]
    looks += [{"color": INK, "ms": 7, "fillstyle": "none"}]
    for points, look in zip((np.concatenate(dots), np.array(leaders)), looks, strict=True):
        figure.add_artist(Line2D(*points.T, transform=inches, ls="", marker="o", **look))
    return as_svg(figure)


def show_value(value: Value) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _marks(dimension: Dimension) -> list[tuple[float, str, str]]:
    """Place, text and alignment: each choice if there is room, or else the two ends."""
    if dimension.values and (dimension.size <= 4 or not dimension.is_ordered):
        room = max(42 // len(dimension.values), 2)
        return [
            (0.04 + 0.92 * dimension.position(value), shortened(show_value(value), room), "center")
            for value in dimension.values
        ]
    ends = [(0.0, show_value(dimension.at(0)), "left"), (1, show_value(dimension.at(1)), "right")]
    return ends + [(0.5, "log", "center")] * dimension.log
