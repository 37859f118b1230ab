"""Features from the calendar and the covariates, and the choice of covariates to use."""

import numpy as np

from tuner.evaluation.metrics import observed_mean
from tuner.models import calendar
from tuner.models.history import carry_forward, moments
from tuner.models.trees.table import Source, Table
from tuner.models.trees.windows import Running, either, mean_of
from tuner.panel import Arrays, Panel

MOST_COVARIATES = 24  # of each kind
MOST_SLOPES = 6
PRICE_MOVES = 0.7  # a positive covariate that changes at a smaller share of steps is like a price
PRICE_GRAIN = 0.02  # a smaller relative change has no effect
PRICE_RANGE = 0.05  # a series' own response to a price that varied less is mostly ignored


def choose(panel: Panel) -> Arrays:
    known = _most_telling(panel.known[:, : panel.length], panel.y)
    values = panel.known[:, : panel.length, known]
    moves = observed_mean(np.sign(np.abs(np.diff(values, axis=1))), (0, 1))
    is_price = ~(values <= 0).any(axis=(0, 1)) & (moves < PRICE_MOVES)
    return {"known": known, "is_price": is_price, "past": _most_telling(panel.past, panel.y)}


def _most_telling(covariates: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Columns, by how closely they move with the target."""

    def standard(values: np.ndarray) -> np.ndarray:
        mean, deviation = (moment[:, None] for moment in moments(values, 1))
        return np.nan_to_num((values - mean) / np.where(deviation > 0, deviation, np.inf))

    agreement = np.abs(np.einsum("stk,st->k", standard(covariates), standard(y)))
    return np.argsort(-agreement, kind="stable")[:MOST_COVARIATES]


def add_covariates(table: Table, source: Source) -> None:
    """The ids, if the model has them, come last."""
    panel, weights, points = source.panel, source.weights, table.points
    deviation = either(weights["deviations"][panel.series[points.rows]], table.scale)
    _add_dates(table, source)
    if source.holidays is not None:
        effect = source.holidays[points.rows, points.targets]
        table.add(effect)
        table.add_change(effect * deviation, 0.9)
    # On a logarithmic scale, an effect is the same share of every series.
    unit = 1 if source.params["transform"] == "log" else deviation
    for rank, column in enumerate(weights["known"]):
        values, is_price = carry_forward(panel.known[..., column]), weights["is_price"][rank]
        known = Running(np.log(np.maximum(values, 1e-9), dtype=float) if is_price else values)
        for change in _known_changes(table, source, known):
            table.add_change(unit * (_coarse(change) if is_price else change), 0)
        if not is_price:  # a price's own value would tell the series and the date
            _add_known_values(table, source, known)
        if rank < MOST_SLOPES:
            _add_own_response(table, source, known, is_price)
    for column in weights["past"]:
        past = Running(carry_forward(panel.past[..., column]))
        usual = points.recent(past, source.spans.long)
        for span, back in ((1, 0), (2, 1), (source.spans.level, 0)):
            table.add_change(unit * (points.recent(past, span, back) - usual), 0)
    for values in (*panel.static.T, *(panel.groups.T if source.params["ids"] else ())):
        table.add(values[points.rows])


def _coarse(change: np.ndarray) -> np.ndarray:
    return np.round(change / PRICE_GRAIN) * PRICE_GRAIN


def _add_dates(table: Table, source: Source) -> None:
    panel, targets = source.panel, table.points.targets
    if source.params["calendar"] != "none":
        # The slowest field is the month. With shorter steps, the day of the year stands for it.
        for codes in panel.calendar.T[: None if source.setup.year < calendar.WEEKS else -1]:
            table.add(codes[targets])
    for name, unit in (("day_of_month", "M"), ("day_of_year", "Y")):
        if name in calendar.inputs_of(source.weights):
            table.add(calendar.share_of(panel, unit)[targets])


def _known_changes(table: Table, source: Source, known: Running) -> list[np.ndarray]:
    """From what it was in the windows that the target's own features come from."""
    points, spans = table.points, source.spans
    before = [points.recent(known, span) for span in (spans.level, spans.long)]
    before.append(known.at(points.rows, points.targets - 1))
    if spans.cycle > 1:
        before.append(mean_of(points.at_phase(known, spans.cycle, 3)))
    now = known.at(points.rows, points.targets)
    return [now - earlier for earlier in before]


def _add_known_values(table: Table, source: Source, known: Running) -> None:
    points, day = table.points, calendar.steps_in(source.setup, 1)
    table.add(known.at(points.rows, points.targets))
    if day > 1:  # the weather acts over hours
        for span in (day // 6, day):
            table.add(known.mean(points.rows, points.targets - span, points.targets + 1))
        table.add(points.recent(known, day))


def _add_own_response(table: Table, source: Source, known: Running, is_price: bool) -> None:
    """The effect by a straight line through this series' recent past, since series differ in it."""
    points, spans = table.points, source.spans
    x, y = known.values[:, : source.panel.length].astype(float), source.panel.y
    x, y = x + 0 * y, y + 0 * x  # each is missing where the other is
    mean_x, mean_y, mean_xx, mean_xy = (
        points.recent(Running(values), spans.long) for values in (x, y, x * x, x * y)
    )
    variance = mean_xx - mean_x**2 + is_price * PRICE_RANGE**2
    slope = (mean_xy - mean_x * mean_y) / np.where(
        variance > 1e-9 * mean_xx + 1e-12, variance, np.nan
    )
    change = known.at(points.rows, points.targets) - points.recent(known, spans.level)
    reach = 5 * np.sqrt(np.abs(variance))
    table.add_change(slope * np.clip(_coarse(change) if is_price else change, -reach, reach), 0)
