"""N forecasts that are to be made: the inputs that members get, and what each history allows."""

from dataclasses import dataclass, replace

import numpy as np

from tuner.evaluation.metrics import observed_mean
from tuner.family import Setup
from tuner.forecast.repairs import Edits, apply, extremes, last_blanks, shifts
from tuner.panel import Arrays, Panel

LONGEST_LOOK = 20_000  # steps before an origin that are searched for extremes
ENOUGH_VALUES = 6  # or a season's worth, whichever is more
MOST_COPIED_VALUES = 20_000_000


@dataclass(frozen=True)
class Limits:
    """Per forecast, from its series' values before its origin."""

    floor: np.ndarray  # (N,) no forecast goes beyond these two
    cap: np.ndarray
    lowest: np.ndarray  # (N,) the range of the history
    highest: np.ndarray
    # The band is at least `doubt` times as wide as the (H, Q) errors of someone who has one value.
    doubt: np.ndarray  # (N,)
    stranger_errors: np.ndarray | None = None

    @classmethod
    def none(cls, count: int) -> "Limits":
        endless = np.full(count, np.inf)
        return cls(-endless, endless, -endless, endless, np.zeros(count))


@dataclass(frozen=True)
class Situation:
    panel: Panel  # a series whose origins need different repairs has a row for each
    rows: np.ndarray
    origins: np.ndarray
    limits: Limits
    extremes: list[tuple[int, int]]  # the forecasts and columns in which one was set aside

    @classmethod
    def of(
        cls, panel: Panel, rows: np.ndarray, origins: np.ndarray, setup: Setup, seen: Arrays
    ) -> "Situation":
        """`seen` is the survey of the training data. No target at or after an origin is read."""
        edits: dict[int, Edits] = {}
        set_aside, facts = [], np.empty((4, len(rows)))
        for origin in np.unique(origins).tolist():
            here, first = np.flatnonzero(origins == origin), max(origin - LONGEST_LOOK, 0)
            history = panel.between(first, origin).only(rows[here])
            mended = extremes(history, setup)
            set_aside += [(int(here[n]), first + c) for n in mended for c in mended[n]]
            facts[:, here] = _mend(history, mended, setup)
            edits |= {int(here[n]): {first + c: v for c, v in e.items()} for n, e in mended.items()}
        limits = _limits(panel.series[rows], facts, setup, seen)
        panel, rows = _edited(within_ranges(panel, seen), rows, edits)
        return cls(panel, rows, origins, limits, set_aside)


def within_ranges(panel: Panel, seen: Arrays) -> Panel:
    """Beyond the values that training saw, nothing is known of a covariate's effect."""
    if "known_range" not in seen:
        return panel

    def clipped(name: str) -> np.ndarray:
        low, high = seen[f"{name}_range"][:, panel.series, None]
        values = getattr(panel, name)
        return np.where(values < low, low, np.where(values > high, high, values))

    return replace(panel, known=clipped("known"), past=clipped("past"))


def _mend(history: Panel, edits: dict[int, Edits], setup: Setup) -> np.ndarray:
    """Adds shifts and last blanks to `edits`. Returns rows' lowest, highest, level and doubt."""
    y, ends = history.y, history.ends()
    apply(edits, y)
    apply(moved := shifts(history, setup), y)
    edits |= {row: edits.get(row, {}) | values for row, values in moved.items()}
    enough = max(ENOUGH_VALUES, setup.season + 1)
    recent = y[:, -4 * enough :]
    count, stale = (recent == recent).sum(axis=1), history.length - ends
    for row in np.flatnonzero((stale > 1) & (stale <= recent.shape[1])).tolist():
        if blanks := last_blanks(y[row], ends[row], setup.season):
            edits[row] = edits.get(row, {}) | blanks
        if stale[row] <= 2 * setup.season > 2:  # times that never have a value are not missed
            stale[row] = len(blanks)
    doubt = np.maximum(1 - (count - 1) / (enough - 1), stale / (stale + setup.horizon + enough))
    last = np.nan_to_num(y[np.arange(len(y)), ends - 1]) if history.length else np.zeros(len(y))
    level = np.where(count > 0, observed_mean(recent, 1), last)
    is_known = (y == y).sum(axis=1) >= enough
    lowest = np.where(is_known, np.fmin.reduce(y, axis=1, initial=np.inf), -np.inf)
    highest = np.where(is_known, np.fmax.reduce(y, axis=1, initial=-np.inf), np.inf)
    return np.array([lowest, highest, level, np.minimum(doubt, 1)])


def _limits(series: np.ndarray, facts: np.ndarray, setup: Setup, seen: Arrays) -> Limits:
    lowest, highest, level, doubt = facts
    floor, cap = seen["bounds"][:, np.minimum(series, seen["bounds"].shape[1] - 1)]
    # A series that has crossed a bound since the fit is no longer held to it.
    floor = np.where(np.where(np.isfinite(lowest), lowest, level) < floor, -np.inf, floor)
    cap = np.where(np.where(np.isfinite(highest), highest, level) > cap, np.inf, cap)
    floor, cap = np.clip([floor, cap], setup.floor, setup.cap)
    if "stranger_level" in seen and np.isfinite(usual := seen["stranger_level"]):
        doubt = doubt * np.where(level != 0, np.abs(level), usual)
    return Limits(floor, cap, lowest, highest, doubt, seen.get("stranger_errors"))


def _edited(panel: Panel, rows: np.ndarray, edits: dict[int, Edits]) -> tuple[Panel, np.ndarray]:
    """A panel with a row for each version of a series, and the forecasts' rows in it."""
    if not edits:
        return panel, rows
    versions: dict[tuple, int] = {}
    sources, taken = list(range(len(panel.y))), set(np.delete(rows, list(edits)).tolist())
    rows = rows.copy()
    for forecast, values in edits.items():
        row = int(rows[forecast])
        version = (row, *values.items())
        if version not in versions and row not in taken:
            versions[version] = row
            taken.add(row)
        elif version not in versions:
            if (len(sources) - len(panel.y)) * panel.length > MOST_COPIED_VALUES:
                continue
            versions[version] = len(sources)
            sources.append(row)
        rows[forecast] = versions[version]
    panel = panel.only(np.array(sources))
    for (_, *changes), row in versions.items():
        for column, value in changes:
            panel.y[row, column] = value
    return panel, rows
