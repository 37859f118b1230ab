"""What a fit learns from its panel before training: scales, and the sizes of its inputs."""

from dataclasses import dataclass

import numpy as np

from tuner.evaluation.metrics import SCALE_FREE, naive_error
from tuner.family import Params, Setup
from tuner.models import calendar
from tuner.models.history import covariate_moments, moments
from tuner.models.neural import dates
from tuner.models.neural.evidence import trust_in_known
from tuner.panel import Arrays, Panel


def target_scale(y: np.ndarray) -> np.ndarray:
    """(2, S) centre and spread of each series. A constant series has spread 0."""
    return np.array(moments(y, 1))


def fit_statistics(panel: Panel, params: Params, setup: Setup) -> Arrays:
    """What standardises a panel's inputs, and what sizes a network for them."""
    static = np.array(moments(panel.static, 0))
    static[1] = np.where(static[1] > 0, static[1], 1)
    fields = len(panel.calendar_sizes)
    # The slowest field, usually the month, invites overfitting unless there are years of data.
    used = {"none": 0, "short": max(fields - 1, min(fields, 1)), "all": fields}[params["calendar"]]
    learned = covariate_moments(panel) | dates.learn_dates(panel, params, setup)
    return learned | {
        "known_trust": trust_in_known(panel, dates.smoothing_span(setup)),
        "target_scale": target_scale(panel.y),
        "static_moments": static,
        "calendar_sizes": panel.calendar_sizes[:used],
        "group_sizes": panel.groups.max(axis=0, initial=0) + 1,
    }


@dataclass(frozen=True)
class Sizes:
    """The widths of a network's inputs and outputs, and where it runs."""

    horizon: int
    season: int
    outputs: int  # per step
    known: int = 0
    past: int = 0
    static: int = 0
    calendar: int = 0
    groups: tuple[int, ...] = ()
    device: str = "cpu"
    waves: int = 0
    has_holidays: bool = False
    week: int = 0
    last_year: int = 0  # the steps that its level is averaged over; 0 if it is not read

    @property
    def of_origin(self) -> int:
        """The width of `Batch.at_origin`."""
        return self.calendar + self.static + self.waves

    @classmethod
    def of(cls, stats: Arrays, setup: Setup, outputs: int) -> "Sizes":
        known, past, static = (stats[f"{n}_moments"].shape[-1] for n in ("known", "past", "static"))
        fields, groups = int(stats["calendar_sizes"].sum()), tuple(stats["group_sizes"].tolist())
        dated = calendar.inputs_of(stats)
        return cls(
            setup.horizon, setup.season, outputs, known, past, static, fields, groups, setup.device,
            waves=dates.wave_count(dated), has_holidays="holidays" in dated, week=setup.week,
            last_year=dates.smoothing_span(setup) if "last_year" in dated else 0,
        )  # fmt: skip


def error_weights(panel: Panel, spread: np.ndarray, setup: Setup) -> np.ndarray:
    """Per series, what turns a standardised error into the metric's terms; about 1 on average."""
    weight = spread
    if setup.metric in SCALE_FREE:
        power = 2 if setup.wants_mean else 1
        unit = naive_error(panel.y, setup.season, power) ** (1 / power)
        weight = spread / np.maximum(unit, 0.02 * spread + 1e-300)
    return weight / (weight[spread > 0].mean() if spread.any() else 1)
