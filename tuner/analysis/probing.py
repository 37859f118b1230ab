"""Panels with one input changed: scrambled, taken away, or set to a value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tuner.data import Schema
from tuner.data.covariates import Covariate, slices
from tuner.panel import Panel

CURVE_POINTS = 7


@dataclass(frozen=True)
class Input:
    name: str
    role: str
    # Keeps the input's values, but breaks their link with the target.
    scrambled: Callable[[Panel, np.random.Generator], Panel]


def inputs_of(schema: Schema, panel: Panel) -> list[Input]:
    found = [
        Input(covariate.name, role, partial(_scrambled, role, columns))
        for role in ("known", "past", "static")
        for covariate, columns in slices(getattr(schema, role))
    ]
    if len(panel.calendar_sizes):
        found.append(Input("calendar", "calendar", _at_another_time))
    if panel.holidays is not None:
        none = np.zeros_like(panel.holidays)
        found.append(Input("holidays", "holidays", lambda panel, _: replace(panel, holidays=none)))
    return found


def _scrambled(role: str, columns: slice, panel: Panel, random: np.random.Generator) -> Panel:
    """Static values go to other series. Others move round in time, each series by its own shift.

    So a price stays a plausible price of its item, and a temperature stays smooth.
    """
    array = getattr(panel, role).copy()
    values = array[..., columns]
    if role == "static":
        values[:] = random.permutation(values)
        return replace(panel, static=array)
    rows, steps = np.nonzero(~np.isnan(values[..., 0]))
    counts = np.bincount(rows, minlength=len(values))
    first, shift = (counts.cumsum() - counts)[rows], _shift(counts, random)[rows]
    values[rows, steps] = values[
        rows, steps[first + (np.arange(len(rows)) - first + shift) % counts[rows]]
    ]
    return replace(panel, **{role: array})


def _at_another_time(panel: Panel, random: np.random.Generator) -> Panel:
    shift = _shift(np.array(len(panel.calendar)), random)
    days = None if panel.days is None else np.roll(panel.days, shift)
    return replace(panel, calendar=np.roll(panel.calendar, shift, axis=0), days=days)


def _shift(lengths: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.ceil(random.uniform(0.1, 0.9, lengths.shape) * lengths).astype(int)


def settings(covariate: Covariate, seen: np.ndarray) -> Iterator[tuple[float | str, np.ndarray]]:
    """Names and (S, width) features that span what training saw, which is (S, T, width).

    Each series moves through its own range, and the name is the mean of their values.
    """
    if covariate.levels is not None:
        names = [*covariate.levels, *["(none)"] * covariate.blank_is_none]
        for position, name in enumerate(names):
            yield name, covariate.expand(np.full(len(seen), position))
        return
    distinct = np.unique(seen[~np.isnan(seen)])
    if len(distinct) <= CURVE_POINTS:
        steps = [np.full((len(seen), 1), value) for value in distinct]
    else:
        low, high = np.fmin.reduce(seen, axis=1), np.fmax.reduce(seen, axis=1)
        steps = [low + share * (high - low) for share in np.linspace(0, 1, CURVE_POINTS)]
    for features in steps:
        yield float(f"{np.nanmean(features):.6g}"), features


def with_known(panel: Panel, columns: slice, features: np.ndarray, origins: np.ndarray) -> Panel:
    """From each series' origin on, the covariate in `columns` has these (S, width) features."""
    known = panel.known.copy()
    is_ahead = np.arange(known.shape[1]) >= origins[:, None]
    np.copyto(known[..., columns], features[:, None], where=is_ahead[..., None])
    return replace(panel, known=known)
