"""What the date says about a step, as further known covariates for any family.

    weights = calendar.learn(training_panel, setup, ["holidays", "day_of_year"])
    panel = calendar.with_calendar(panel, setup, weights)  # to train, and again to forecast

The weights go among the model's own, and `extra_context(weights)` is added to its context.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from tuner.evaluation.metrics import observed_mean
from tuner.family import Setup
from tuner.models.history import moments
from tuner.panel import Arrays, Panel

INPUTS = ("holidays", "day_of_month", "day_of_year", "last_year")
WEEKS = 52
DAYS_AROUND = 3  # a holiday, in a panel's holiday_offsets
KINDS = 2 * (2 * DAYS_AROUND + 1)  # of days around one holiday: each on a weekday or at a weekend
WEEKS_MOVED = 5  # how far a holiday may lie from where it was a year before, as Easter does
WEEKS_COMPARED = (-3, -2, -1, 1, 2, 3)
WILDEST = 15  # standard deviations
SAMPLE_CELLS = 500_000


def learn(panel: Panel, setup: Setup, inputs: Collection[str]) -> Arrays:
    """Weights for those of `inputs` that the training panel has the dates and the history for."""
    lag = setup.year * -(-setup.horizon // max(setup.year, 1))
    is_dated, has_weeks = panel.days is not None, setup.year >= WEEKS
    usable = {
        "holidays": has_weeks and panel.holidays is not None,
        "day_of_month": is_dated and has_weeks,
        "day_of_year": is_dated and 1 < setup.year <= panel.length,
        "last_year": 0 < 1.1 * lag <= panel.length,
    }
    chosen = {name for name in inputs if usable[name]}
    context = lag + _weeks(setup, WEEKS_MOVED) * lag // setup.year if "last_year" in chosen else 0
    return {
        "calendar_inputs": np.array([name in chosen for name in INPUTS]),
        "calendar_context": np.array(context),
    } | (_learn_holidays(panel, setup) if "holidays" in chosen else {})


def inputs_of(weights: Arrays) -> list[str]:
    """None for a model whose weights hold nothing from `learn`."""
    return [INPUTS[n] for n in np.flatnonzero(weights.get("calendar_inputs", ()))]


def extra_context(weights: Arrays) -> int:
    """The steps of history that the columns read, before the first step that a model reads."""
    return int(weights.get("calendar_context", 0))


def with_calendar(panel: Panel, setup: Setup, weights: Arrays) -> Panel:
    """The panel with columns appended to `known`, in the order of INPUTS."""
    inputs, columns = inputs_of(weights), []
    if "holidays" in inputs:
        columns.append(holiday_effects(panel, weights)[regions_of(panel)])
    for name, unit, harmonics in (("day_of_month", "M", (1,)), ("day_of_year", "Y", (1, 2))):
        if name in inputs:
            angle = 2 * np.pi * share_of(panel, unit)
            columns += [wave(n * angle) for n in harmonics for wave in (np.sin, np.cos)]
    if "last_year" in inputs:
        columns.append(last_year(panel, setup))
    if not columns:
        return panel
    added = [np.broadcast_to(column, panel.known.shape[:2])[..., None] for column in columns]
    return replace(panel, known=np.concatenate([panel.known, *added], axis=2, dtype=np.float32))


def share_of(panel: Panel, unit: str) -> np.ndarray:
    """(T + reach,) how far each step's day lies into its month ("M") or year ("Y"), from 0 to 1."""
    dates = np.asarray(panel.days).astype("datetime64[D]")
    period = dates.astype(f"datetime64[{unit}]")
    return (dates - period) / ((period + 1).astype(dates.dtype) - period)


def regions_of(panel: Panel) -> np.ndarray:
    """(S,) each series' row in what this module returns per region."""
    return np.zeros(len(panel.y), int) if panel.regions is None else panel.regions


def holiday_effects(panel: Panel, weights: Arrays) -> np.ndarray:
    """(R, T + reach) what holidays add to a step, in standard deviations of a series.

    A holiday that training did not see is taken to be like the others.
    """
    keys, learned = _holiday_keys(panel), weights["holiday_keys"]
    place = np.searchsorted(learned, keys, side="right") - 1
    usual = weights["holiday_usual"][keys % KINDS]
    return np.where(learned[place] == keys, weights["holiday_effects"][place], usual)


def columns_a_year_before(panel: Panel, setup: Setup) -> np.ndarray:
    """(R, T + reach) the column that was last year what each column is now; negative if none.

    That is the same weekday 52 weeks earlier, but a holiday is matched with itself, and an
    ordinary day with no holiday.
    """
    plain = np.arange(len(panel.calendar)) - setup.year
    if panel.holidays is None or setup.year < WEEKS:
        return plain[None]
    keys, week = _holiday_keys(panel), _weeks(setup, 1)
    is_holiday = (keys > 0) & (keys % KINDS // 2 == DAYS_AROUND)
    columns = np.where(is_holiday[:, np.maximum(plain, 0)], plain - week, plain)
    regions, steps = np.nonzero(keys)
    day = max(steps_in(setup, 1), 1)
    days = WEEKS_MOVED * week // day
    for shift in sorted(day * np.arange(-days, days + 1), key=abs, reverse=True):
        then = plain[steps] + shift
        same = (then >= 0) & (keys[regions, np.maximum(then, 0)] == keys[regions, steps])
        same &= is_holiday[regions, steps] | (shift % week == 0)
        columns[regions[same], steps[same]] = then[same]
    return columns


def steps_in(setup: Setup, days: int) -> int:
    """Rounded, so 0 if a step is much longer or has no date."""
    return round(days * setup.year / (7 * WEEKS))


def _weeks(setup: Setup, count: int) -> int:
    return count * steps_in(setup, 7)


def last_year(panel: Panel, setup: Setup) -> np.ndarray:
    """(S, T + reach) targets from as many years back as put them before any origin."""
    before = columns = columns_a_year_before(panel, setup)
    latest = np.arange(before.shape[1]) - setup.horizon
    while (too_late := (columns > latest) & (columns >= 0)).any():
        columns = np.where(too_late, np.take_along_axis(before, np.maximum(columns, 0), 1), columns)
    columns = columns[regions_of(panel) if len(columns) > 1 else [0]]
    values = np.take_along_axis(panel.y, np.clip(columns, 0, panel.length - 1), 1)
    return np.where((columns >= 0) & (columns < panel.length), values, np.nan)


def _holiday_keys(panel: Panel) -> np.ndarray:
    """(R, T + reach) one number for the holiday, the days since it and the weekend; else 0."""
    codes = np.asarray(panel.holidays, np.int32)
    is_weekend = ~np.is_busday(np.asarray(panel.days).astype("datetime64[D]"))
    offsets = np.asarray(panel.holiday_offsets)
    return np.where(codes > 0, codes * KINDS + 2 * (offsets + DAYS_AROUND) + is_weekend, 0)


def _surprises(panel: Panel, setup: Setup, is_ordinary: np.ndarray) -> np.ndarray:
    """(R, T) how a region's series differ from the same weekday in the ordinary weeks nearby."""
    sample = slice(None, None, -(-panel.y.size // SAMPLE_CELLS))
    y, regions = panel.y[sample], regions_of(panel)[sample]
    margin = _weeks(setup, max(WEEKS_COMPARED))
    ordinary = np.where(is_ordinary[regions], y, np.nan)
    padded = np.pad(ordinary, ((0, 0), (margin, margin)), constant_values=np.nan)
    nearby = np.stack(
        [padded[:, margin + _weeks(setup, n) :][:, : panel.length] for n in WEEKS_COMPARED]
    )
    usual = np.where(np.isnan(nearby).all(axis=0), np.nan, observed_mean(nearby, 0))
    deviation = moments(y, 1)[1][:, None]
    surprise = np.clip((y - usual) / np.where(deviation > 0, deviation, np.nan), -WILDEST, WILDEST)
    parts = [surprise[regions == region] for region in range(len(is_ordinary))]
    return np.stack(
        [np.where(np.isnan(part).all(axis=0), np.nan, observed_mean(part, 0)) for part in parts]
    )


def _learn_holidays(panel: Panel, setup: Setup) -> Arrays:
    """Each day's mean surprise, pulled toward that of its kind by as much as noise explains."""
    keys = _holiday_keys(panel)[:, : panel.length]
    surprises = _surprises(panel, setup, keys == 0)
    noise = observed_mean(surprises[keys == 0] ** 2) + 1e-6
    seen = (keys > 0) & ~np.isnan(surprises)
    learned, which, steps = np.unique(keys[seen], return_inverse=True, return_counts=True)
    means = np.bincount(which, surprises[seen]) / steps
    variances = noise / np.maximum(steps / max(steps_in(setup, 1), 1), 1)  # a day counts once
    effects, usual = np.zeros(len(learned)), np.zeros(KINDS)
    for kind in np.unique(learned % KINDS):
        own = learned % KINDS == kind
        mean, variance = means[own].mean(), variances[own].mean()
        usual[kind] = mean**3 / (mean**2 + variance / own.sum())
        spread = max(np.mean((means[own] - usual[kind]) ** 2) - variance, 0)
        trust = spread / (spread + variances[own])
        effects[own] = usual[kind] + trust * (means[own] - usual[kind])
    return {
        "holiday_keys": np.append(0, learned),
        "holiday_effects": np.append(0, effects),
        "holiday_usual": usual,
    }
