"""Features from the target's own past: its level, trend and cycles, and earlier years."""

import numpy as np

from tuner.models import calendar
from tuner.models.history import carry_forward
from tuner.models.trees.covariates import add_covariates
from tuner.models.trees.table import Source, Table
from tuner.models.trees.windows import (
    CYCLES,
    Points,
    Running,
    either,
    mean_of,
    median_of,
    one_to,
    ratio,
)

LATEST = 13  # values, for their median and extremes
FEW_CHANGES = 4


def table_of(source: Source, points: Points) -> Table:
    spans, y = source.spans, source.panel.y
    filled = carry_forward(y)
    last = np.nan_to_num(filled[points.rows, np.maximum(points.origins - 1, 0)])
    level = either(points.recent(source.ordinary, spans.level), last)
    changes = _changes(y, filled, 1)
    table = Table(points, level, _scale(source, points, changes, level))
    _add_levels(table, source, either(points.recent(source.ordinary, 1), last))
    for span in (max(spans.level // 4, 3), 2 * spans.level):
        table.add_change(points.recent(changes, span))
    if spans.cycle > 1:
        table.add_change(points.recent(_changes(y, y, spans.cycle), 2 * spans.level))
    known_course = _add_course_of_years(table, source) if spans.years else np.zeros(())
    _add_trend(table, source, known_course)
    for period in spans.periods:
        _add_profile(table, source, period)
    if spans.years:
        _add_peaks_of_years(table, source)
    add_covariates(table, source)
    return table


def _changes(y: np.ndarray, before: np.ndarray, lag: int) -> Running:
    changes = np.full(y.shape, np.nan)
    changes[:, lag:] = np.abs(y[:, lag:] - before[:, :-lag])
    return Running(changes)


def _scale(source: Source, points: Points, changes: Running, level: np.ndarray) -> np.ndarray:
    """A series with next to no history is taken to vary at least as much as the others do."""
    spans, (fixed, relative) = source.spans, source.weights["variation"]
    short, long = (points.recent(changes, span) for span in (2 * spans.level, spans.long))
    own = np.nan_to_num(either(short, long) + long) / 2
    is_new = changes.count(points.rows, points.origins - spans.long, points.origins) < FEW_CHANGES
    return np.maximum(own, is_new * (fixed + relative * np.abs(level)))


def _add_levels(table: Table, source: Source, last: np.ndarray) -> None:
    points, spans, y, level = table.points, source.spans, source.ordinary, table.level
    latest = points.seen(y, points.origins - one_to(LATEST))
    table.add_change(last - level, 0.5 * (spans.cycle == 1))
    for earlier in latest[1:3]:
        table.add_change(earlier - last, 0)
    table.add_change(median_of(latest) - level, 0)
    table.add_change(np.fmax.reduce(latest) - level)
    table.add_change(np.fmin.reduce(latest) - level)
    if spans.cycle not in (1, spans.level):
        table.add_change(points.recent(y, spans.cycle) - level, 0)
    if source.weights["has_zeros"]:
        zeros = Running(np.where(np.isnan(y.values), np.nan, y.values == 0))
        table.add(points.recent(zeros, spans.level))
        table.add(points.recent(zeros, spans.long))
        table.add_change(level, 0)
    elif source.weights["is_panel"]:  # in a single series it would only tell the date
        table.add_change(level)


def _add_trend(table: Table, source: Source, known_course: np.ndarray) -> None:
    """How the level has moved, and its slope carried on, less what its unsteadiness explains.

    Where earlier years give the course ahead, only the departure from them counts. Otherwise
    a model that learned to follow the slope in the first year would add the season twice.
    """
    points, spans, y = table.points, source.spans, source.ordinary
    span, cycle, back = spans.level, spans.cycle, source.setup.year * one_to(spans.years)
    for longer in (2 * span, 4 * span, spans.long):
        now = points.recent(y, longer) - table.level
        then = points.recent(y, longer, back) - points.recent(y, span, back)
        is_covered = ~np.isnan(points.recent(y, span, back + longer - span))
        then = either(mean_of(np.where(is_covered, then, np.nan)), now)
        table.add_change(now - known_course * then, 0)
    rises = -np.diff(points.recent(y, span, span * (one_to(CYCLES) - 1)), axis=0)
    rise = mean_of(rises)
    doubt = ratio(mean_of((rises - rise) ** 2), (~np.isnan(rises)).sum(axis=0) - 1)
    slope = np.nan_to_num(rise * np.maximum(1 - ratio(doubt, rise**2), 0)) / span
    ahead = points.steps // cycle * cycle + (span + cycle) / 2
    table.add_change(slope * ahead * (1 - known_course), 0.6)


def _add_profile(table: Table, source: Source, period: int) -> None:
    """How the target's phase stood out in recent cycles, and how unusual the last steps are.

    The columns are differences from one another, so that shrinking one leaves the rest whole.
    """
    points, spans, y = table.points, source.spans, source.ordinary
    is_season = period == spans.cycle
    values = points.at_phase(y, period, CYCLES)
    means = points.recent(y, period, period * (one_to(CYCLES) - 1))
    profile = values - means
    usual, fresh = mean_of(profile), mean_of(profile[:3])
    noise = mean_of((profile - usual) ** 2)
    growth = np.clip(ratio(table.level, means), 0.5, 2) - 1
    grows = is_season and source.params["transform"] == "none"
    table.add_change(usual, 1 * is_season)
    table.add_change(usual * ratio(noise, noise + 4 * usual**2), -0.5 * is_season)
    table.add_change(median_of(profile) - usual, 0.4 * is_season)
    table.add_change(fresh - usual, 0.3 * is_season)
    table.add_change(mean_of(profile * growth), 0.5 * grows)
    table.add_change(profile[0] - fresh, 0)
    table.add_change(profile[0] - profile[1], 0)
    table.add_change(median_of(values[:5]) - table.level, 0)
    table.add_change(values[0] - table.level)
    table.add_change(np.sqrt(noise))
    if period > spans.level:  # which may be a Sunday's, when the week's is wanted
        table.add_change(means[0] - table.level, 0)
        latest = points.origins + points.steps % spans.cycle - spans.cycle
        gain = y.at(points.rows, latest) - mean_of(y.at(points.rows, latest - period * one_to(3)))
        table.add_change(gain - means[0] + mean_of(means[1:4]), 0)
    for span in sorted({1, max(spans.cycle // 6, 1), spans.level}):
        if span < period:
            before = points.recent(y, span, period * one_to(4)) - means[1:5]
            table.add_change(points.recent(y, span) - means[0] - mean_of(before), 0)


def _add_course_of_years(table: Table, source: Source) -> np.ndarray:
    """How the series moved from the origin's dates to the target's in earlier years.

    Returns how far that is relied on at each point, from 0 to 1.
    """
    points, spans, y, year = table.points, source.spans, source.ordinary, source.setup.year
    width = max(spans.level // spans.cycle // 2 * spans.cycle, spans.cycle, 3)
    width = min(width, -(-year // (12 * spans.cycle)) * spans.cycle)
    back = year * one_to(spans.years)
    centre = points.origins + points.steps % year - back
    stop = np.minimum(centre + width - width // 2, points.origins)
    then = points.recent(y, spans.level, back)
    around = y.mean(points.rows, stop - width, stop)
    gain = table.level - mean_of(then)
    course = mean_of(around - then)
    # With just a year of history, last year's course is repeated as it was.
    table.add_change(either(course, around[0] - table.level), spans.trust_in_years)
    table.add_change(around[0] - then[0] - course, 0)
    table.add_change(gain, 0)
    # Part of the level's gain on earlier years is lasting growth, and part is passing luck.
    span = min(4 * spans.level, year)
    lasting = points.recent(y, span) - mean_of(points.recent(y, span, back))
    table.add_change(gain - lasting, -0.5 * spans.trust_in_years)
    table.add_change(np.where(np.isnan(course), np.nan, points.recent(y, year) - table.level), 0)
    return spans.trust_in_years * ~np.isnan(around[0])


def _add_peaks_of_years(table: Table, source: Source) -> None:
    """What the target's own day was like in earlier years, by weekday and holiday, and by date."""
    points, spans, setup = table.points, source.spans, source.setup
    week, day = (max(calendar.steps_in(setup, days), 1) for days in (7, 1))

    def peaks(columns: np.ndarray) -> np.ndarray:
        weeks = np.array([0, -1, 1] if week == 1 else [0, -1, 1, -2, 2])
        values = points.seen(source.actual, columns + week * weeks[:, None, None, None])
        return values[0] - mean_of(values[1:])

    before = calendar.columns_a_year_before(source.panel, setup)
    regions = calendar.regions_of(source.panel)[points.rows] if len(before) > 1 else 0
    chain = [points.origins + points.steps % setup.year]
    for _ in range(spans.years):
        chain.append(before[regions, np.maximum(chain[-1], 0)])
    columns, back = np.array(chain[1:]), setup.year * one_to(spans.years)
    rises = points.seen(source.actual, columns) - points.recent(source.ordinary, spans.level, back)
    own = peaks(columns)
    table.add_change(mean_of(own), 0.3 * spans.trust_in_years)
    table.add_change(median_of(own), 0)
    table.add_change(mean_of(rises), 0)
    table.add_change(rises[0])
    if week > 1:
        days = np.rint(back / day * 365.25 / (7 * calendar.WEEKS)).astype(int)
        table.add_change(mean_of(peaks(chain[0] - days * day)), 0)
