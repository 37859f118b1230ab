"""What the date says about a window: holidays, the day of the month and year, and last year."""

import numpy as np
import torch
from torch import Tensor

from tuner.family import Params, Setup
from tuner.models import calendar
from tuner.panel import Arrays, Panel

LAST_YEAR_AT_FIRST = 0.8  # the weight of its level, until training finds a better one
WAVES = {"day_of_month": ("M", (1,)), "day_of_year": ("Y", (1, 2))}  # period and harmonics
YEAR_INPUTS = {
    "none": (),
    "day_of_year": ("day_of_year",),
    "last_year": ("last_year",),
    "both": ("day_of_year", "last_year"),
}


def learn_dates(panel: Panel, params: Params, setup: Setup) -> Arrays:
    month = ["day_of_month"] if params.get("day_of_month") else []
    year = YEAR_INPUTS[params.get("year", "none")]
    return calendar.learn(panel, setup, ["holidays", *month, *year])


def wave_count(inputs: list[str]) -> int:
    return sum(2 * len(WAVES[name][1]) for name in inputs if name in WAVES)


def waves(panel: Panel, inputs: list[str]) -> np.ndarray:
    """(1, T + reach, waves) sines and cosines of the position in the month and in the year."""
    columns = [np.zeros((len(panel.calendar), 0), np.float32)]
    for period, harmonics in (WAVES[name] for name in inputs if name in WAVES):
        angles = np.outer(2 * np.pi * calendar.share_of(panel, period), harmonics)
        columns += [wave(angles, dtype=np.float32) for wave in (np.sin, np.cos)]
    return np.concatenate(columns, axis=1)[None]


def smoothing_span(setup: Setup) -> int:
    """The steps that last year's level is averaged over: a season, unless that is the year."""
    return setup.season if 4 * setup.season <= setup.year else 1


def with_trailing_mean(values: np.ndarray, span: int) -> np.ndarray:
    """(S, T, 2): each value, and the mean of the `span` that end with it; NaN if most are."""
    sums = np.stack([np.nan_to_num(values), ~np.isnan(values)]).cumsum(axis=2)
    sums[..., span:] -= sums[..., :-span].copy()
    mean = sums[0] / np.where(2 * sums[1] > span, sums[1], np.nan)
    return np.stack([values, mean], axis=2, dtype=np.float32)


def last_year_curves(window: Tensor, origin: int, span: int) -> Tensor:
    """(B, 2, steps): last year's level less that just before `origin`, and the detail around it.

    `window` is (B, steps, 2) of `with_trailing_mean`.
    """
    values, means = window.unbind(2)
    steps = window.shape[1]
    centres = torch.arange(span // 2, span // 2 + steps, device=window.device)
    level = means.index_select(1, centres.clamp_(max=steps - 1))
    return torch.stack([level - means[:, origin - 1, None], values - level], dim=1).nan_to_num_()
