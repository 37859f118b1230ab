"""What a holdout showed, as the record stores it and the status prints it."""

from typing import Literal

from typing_extensions import TypedDict

Metrics = dict[str, float]
Conclusion = Literal["better", "worse", "no clear gain", "too little data"]


class Judgement(TypedDict):
    baselines: dict[str, float]  # the naive forecasts' scores
    baseline: str  # the best of them
    gain: float
    interval: list[float] | None
    conclusion: Conclusion
    verdict: str


class HoldoutResult(Judgement):
    score: float
    metrics: Metrics
    looks: int
