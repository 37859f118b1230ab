"""A model's configuration: enough to fit it again on other data."""

from dataclasses import dataclass

from tuner.family import Family, Params, Setup


@dataclass(frozen=True)
class Member:
    family: Family
    params: Params
    weight: float
    trial: int  # negative for a baseline


@dataclass(frozen=True)
class Finish:
    """What is done to the members' blend."""

    nonnegative: bool = False
    widening: tuple[float, ...] = ()  # per quantile, a factor on its distance from the median
    whole: bool = False  # round to whole numbers, as the quantiles of counts are
    growth: float = 0  # the widening goes with this power of the step
    disagreement: bool = False  # the band also covers how far the members lie apart


@dataclass(frozen=True)
class Recipe:
    members: list[Member]
    finish: Finish
    setup: Setup
    gap: int = 0
