"""Numbers, times and terms as a reader sees them."""

import math
import re

import numpy as np

from tuner.data import Dataset
from tuner.evaluation.metrics import band
from tuner.planning.space import Value

METRICS = {
    "mase": "mean absolute scaled error: each series' error over that of repeating its last season",
    "rmsse": "root mean squared scaled error: like mase, with large misses counting for more",
    "mae": "mean absolute error, in the data's units",
    "mse": "mean squared error",
    "rmse": "root mean squared error: in the data's units, with large misses counting for more",
    "mape": "mean of each error as a share of its actual value",
    "smape": "mean of each error as a share of the actual and the forecast value's average",
    "wape": "all errors as a share of all actual values",
    "wql": "weighted quantile loss: the error of the quantiles, as a share of the actual values",
    "crps": "the error of the quantiles, in the data's units",
}
MODELS = {
    "benchmark": "your present forecast",
    "naive": "repeats the last value",
    "seasonal_naive": "repeats the last season",
    "seasonal_median": "the median of the latest seasons",
    "recent_average": "repeats the average of the latest values",
    "last_week": "repeats the last week",
    "last_year": "repeats the last year",
    "yearly": "a yearly pattern on the recent level",
    "smoothing": "exponential smoothing",
    "ridge": "a linear regression on earlier values",
    "local_trend": "a level and a trend that adapt",
    "mlp": "a small neural network",
    "informer": "a transformer network",
    "hierarchical": "a Bayesian model that pools the series",
    "trees": "gradient-boosted trees",
    "chronos": "a pretrained model",
}
# By pandas' codes.
STEPS = {
    "ms": "millisecond",
    "s": "second",
    "min": "minute",
    "h": "hour",
    "D": "day",
    "B": "business day",
    "W": "week",
    **dict.fromkeys(("SMS", "SME"), "half month"),
    **dict.fromkeys(("MS", "ME", "BMS", "BME"), "month"),
    **dict.fromkeys(("QS", "QE"), "quarter"),
    **dict.fromkeys(("YS", "YE"), "year"),
}
MOST_DECIMALS = 12


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(steps: int, freq: str) -> str:
    """`14 days`, or `8 steps of 15 minutes`."""
    multiple, code = re.split(r"(?!\d)", freq.partition("-")[0], maxsplit=1)
    if code not in STEPS:
        return counted(steps, "step")
    if multiple in ("", "1"):
        return counted(steps, STEPS[code])
    return f"{counted(steps, 'step')} of {counted(int(multiple), STEPS[code])}"


def number(value: float) -> str:
    """Four significant digits, and never an exponent on a large number."""
    return f"{value:,.0f}" if abs(value) >= 1000 or not value else f"{value:#.4g}".rstrip(".")


def decimals(values: np.ndarray) -> int:
    """For a column: enough for three digits of its size, and for two of its spread."""
    if np.all(values == np.round(values)):
        return 0
    finest = min(np.abs(values).max() / 100, np.ptp(values) / 10 or np.inf)
    return int(np.clip(-math.floor(math.log10(finest)), 0, MOST_DECIMALS))


def setting(value: Value) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def short_time(time: object) -> str:
    """Without seconds that are zero, or the midnight of an ISO date. The zone stays."""
    text = str(time).removesuffix("T00:00:00")
    text = re.sub(r"[ T](\d\d:\d\d)(?::00(?![.\d]))?", r" \1", text, count=1)
    return re.sub(r"(:[\d.]+)([+-]\d\d:\d\d)$", r"\1 \2", text).replace("+00:00", "UTC")


def times(dataset: Dataset, columns: np.ndarray) -> list[str]:
    return [short_time(time) for time in dataset.times(columns).astype(str)]


def band_name(levels: tuple[float, ...]) -> str:
    low, high = (levels[position] for position in band(levels))
    return f"{low * 100:g}% to {high * 100:g}%"
