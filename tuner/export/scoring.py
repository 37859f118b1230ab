"""Scores a forecast that was made earlier against the values that have come in since."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from typing_extensions import TypedDict

from tuner.data.formats.files import Source
from tuner.data.labels import positions, series_keys
from tuner.errors import InputError
from tuner.evaluation.metrics import PROBABILISTIC, Truth, band, naive_error, observed_mean
from tuner.evaluation.results import Metrics
from tuner.export.scored_files import read_actuals, read_forecast, values_at

if TYPE_CHECKING:
    from tuner.export.model import About, Model

Finding = Literal["as expected", "worse than expected", "better than expected", "cannot tell"]
NEEDS_QUANTILES = {*PROBABILISTIC, "coverage"}


class Score(TypedDict):
    metric: str
    points: int
    metrics: Metrics
    by_step: list[dict[str, Any]]
    by_series: list[dict[str, Any]]  # worst first
    expected: float | None  # the holdout's score, or else that of the folds
    usual: list[float] | None  # the range of one forecast's score, nine times in ten
    conclusion: Finding
    verdict: str
    notes: list[str]


def naive_scales(y: np.ndarray, season: int) -> np.ndarray:
    """(2, S) the denominators of MASE and RMSSE."""
    return np.stack([naive_error(y, season, power) for power in (1, 2)])


def score(model: "Model", forecast: Source, actuals: Source) -> Score:
    rows, starts, levels, values = read_forecast(model.history, forecast)
    has_quantiles, keys = bool(levels), series_keys(rows.owners.ids, rows.owners.count)
    if not has_quantiles:
        levels, values = (0.5,), values.repeat(2, axis=-1)
    actual = read_actuals(model.history, actuals)
    found = positions(keys, series_keys(actual.ids, len(actual.panel.y)))
    columns = starts[:, None] - actual.panel.start + np.arange(values.shape[1])
    is_given = ~np.isnan(values[..., 0])
    y = values_at(actual, found, columns)
    if not (seen := is_given & ~np.isnan(y)).any():
        dates = actual.summary()
        raise InputError(
            f"The actuals have no value for any row of the forecast. It starts at "
            f"{rows.time_at(starts.min())}, and they run from {dates['start']} to {dates['end']}. "
            "Check the times and the series' names."
        )

    # A series that the model has not seen takes its scale from the actuals before its forecast.
    earlier = np.where(
        np.arange(actual.panel.length) < columns[:, :1], actual.panel.y[found], np.nan
    )
    known = positions(keys, series_keys(model.history.ids, len(model.history.panel.y)))
    scales = model.scales[:, known]
    scales[:, known < 0] = naive_scales(earlier[known < 0], model.setup.season)
    truth = Truth(np.arange(len(y)), starts, np.where(seen, y, np.nan), *scales, levels)  # type: ignore[call-arg]
    if (weight := model.history.panel.weight) is not None:
        each = observed_mean(weight, 1)
        each = np.append(each, np.median(each))[known]
        truth = replace(truth, weight=np.broadcast_to(each[:, None], y.shape))
    values = np.nan_to_num(values)

    def scores(truth: Truth, values: np.ndarray) -> Metrics:
        every = truth.scores(values).items()
        return {name: v for name, v in every if has_quantiles or name not in NEEDS_QUANTILES}

    metrics, metric, notes = scores(truth, values), model.setup.metric, list(actual.notes)
    if lacking := int((is_given & ~seen).sum()):
        notes.append(f"{lacking:,} of the forecast's {is_given.sum():,} rows have no actual value.")
    if metric in PROBABILISTIC and levels != model.setup.levels:
        notes.append(f"The job's {metric} takes its own quantiles, so mae stands in.")
        metric = "mae"
    names = [" / ".join(key) or model.history.schema.target[0] for key in keys]
    by_step = [
        {"step": model.gap + step + 1, "points": int(seen[:, step].sum())}
        | scores(truth.steps(slice(step, step + 1)), values[:, step : step + 1])
        for step in np.flatnonzero(seen.any(axis=0)).tolist()
    ]
    return {
        "metric": metric,
        "points": int(seen.sum()),
        "metrics": metrics,
        "by_step": by_step,
        "by_series": _by_series(truth, values, names, metric, has_quantiles),
        **_judged(metrics[metric], metric, model.about if metric == model.setup.metric else {}),  # type: ignore[typeddict-item]
        "notes": notes,
    }


def _by_series(
    truth: Truth, values: np.ndarray, names: list[str], metric: str, has_quantiles: bool
) -> list[dict[str, Any]]:
    """Fewer metrics than overall, as there may be 50,000 series."""
    error, size = values[..., 0] - truth.y, observed_mean(np.abs(truth.y), 1)
    low, high = (values[..., 1 + position] for position in band(truth.levels))
    columns = {
        "points": truth.seen.sum(axis=1),
        "mae": observed_mean(np.abs(error), 1),
        "bias": observed_mean(error, 1) / np.where(size > 0, size, 1),
    }
    if has_quantiles:
        is_inside = (low <= truth.y) & (truth.y <= high)
        columns["coverage"] = observed_mean(np.where(truth.seen, is_inside, np.nan), 1)
    listed, found = {name: column.tolist() for name, column in columns.items()}, []
    alone = replace(truth, rows=np.zeros_like(truth.rows), weight=None)
    for row in np.flatnonzero(columns["points"]).tolist():
        one = slice(row, row + 1)
        own = {"series": names[row], metric: alone.only(one).score(metric, values[one])}
        found.append(own | {name: column[row] for name, column in listed.items()})
    return sorted(found, key=lambda series: -series[metric])


def _judged(found: float, metric: str, about: "About") -> dict[str, Any]:
    holdout, factor = about.get("holdout"), about.get("score_factor")
    expected, source = (holdout["score"], "holdout") if holdout else (about.get("score"), "folds")
    usual = [expected / factor, expected * factor] if expected and factor else None
    text = f"{metric} is {found:.5g}"
    text += "" if expected is None else f", against {expected:.5g} on the {source}"
    if usual is None:
        conclusion, text = "cannot tell", f"{text}. The model does not know how much that varies."
    else:
        side = "worse than" if found > usual[1] else "better than" if found < usual[0] else "as"
        conclusion = f"{side} expected"
        text += f". Nine forecasts in ten would score {usual[0]:.4g} to {usual[1]:.4g}."
    verdict = f"{conclusion.capitalize()}: {text}"
    return {"expected": expected, "usual": usual, "conclusion": conclusion, "verdict": verdict}
