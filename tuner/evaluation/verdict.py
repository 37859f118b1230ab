"""How far to trust the result, in plain words, from the holdout."""

from collections.abc import Mapping

import numpy as np
from scipy.special import stdtrit

from tuner.evaluation.metrics import Truth, band
from tuner.evaluation.results import Conclusion, Gain, Judgement
from tuner.family import BASELINES

CONFIDENCE = 0.95
FEWEST_BLOCKS, MOST_BLOCKS = 3, 8
BAND_TOLERANCE = 0.1
OPENINGS = {"better": "Better than", "worse": "Worse than", "no clear gain": "No clear gain over"}


def time_blocks(truth: Truth, reach: int) -> list[np.ndarray]:
    """Masks of consecutive stretches of origins, each holding all series.

    Series move together and so do neighbouring forecasts, so only whole stretches count as
    separate evidence. Where forecasts overlap, a stretch is several horizons long.
    """
    origins = np.unique(truth.origins)
    overlapping = len(origins) > 1 and np.diff(origins).min() < reach
    count = (origins[-1] - origins[0] + reach) // (3 * reach) if overlapping else len(origins)
    parts = np.array_split(origins, int(np.clip(count, 1, MOST_BLOCKS)))
    return [np.isin(truth.origins, part) for part in parts]


def origins_for_an_interval(step: int, reach: int) -> int:
    """The fewest in a holdout that `time_blocks` cuts into enough stretches."""
    return FEWEST_BLOCKS if step >= reach else 1 + -(-(3 * FEWEST_BLOCKS - 1) * reach // step)


def gain_over(
    truth: Truth, forecast: np.ndarray, reference: np.ndarray, metric: str, reach: int
) -> Gain:
    """With a jackknife interval over time blocks."""
    theirs, blocks = truth.score(metric, reference), time_blocks(truth, reach)
    if not theirs:
        return Gain(gain=0.0, interval=None, conclusion="no clear gain")
    gain = 1 - truth.score(metric, forecast) / theirs
    if len(blocks) < FEWEST_BLOCKS:
        return Gain(gain=gain, interval=None, conclusion="too little data")
    differences = [
        truth.only(~block).score(metric, reference[~block])
        - truth.only(~block).score(metric, forecast[~block])
        for block in blocks
    ]
    error = np.std(differences) * np.sqrt(len(blocks) - 1) / theirs
    margin = float(stdtrit(len(blocks) - 1, (1 + CONFIDENCE) / 2) * error)
    low, high = gain - margin, min(gain + margin, 1)
    conclusion: Conclusion = "better" if low > 0 else "worse" if high < 0 else "no clear gain"
    return Gain(gain=gain, interval=[low, high], conclusion=conclusion)


def judge(
    truth: Truth,
    forecast: np.ndarray,
    references: Mapping[str, np.ndarray],
    metric: str,
    reach: int,
) -> Judgement:
    """The gain over the best of the references, which are known by name."""
    scores = {name: truth.score(metric, values) for name, values in references.items()}
    baseline = min(scores, key=lambda name: scores[name])
    found = gain_over(truth, forecast, references[baseline], metric, reach)
    name, gain = baseline.replace("_", " ") if baseline in BASELINES else baseline, found["gain"]
    change = f"{metric} is {abs(gain):.1%} {'lower' if gain >= 0 else 'higher'} than {name}'s"
    if not scores[baseline]:
        text = f"No gain is possible: {name} made no error."
    elif not (interval := found["interval"]):
        text = (
            f"Too little data to say: the holdout's {change}, but it has "
            f"{len(time_blocks(truth, reach))} separate stretch(es) of time and an interval "
            f"takes {FEWEST_BLOCKS}."
        )
    else:
        text = (
            f"{OPENINGS[found['conclusion']]} {name}: on the holdout, {change} "
            f"({CONFIDENCE:.0%} interval of the gain: {interval[0]:.1%} to {interval[1]:.1%})."
        )
    return {"baselines": scores, "baseline": baseline, **found, "verdict": text}


def judge_band(truth: Truth, forecast: np.ndarray) -> str:
    """Nothing, unless the band held far fewer or far more values than it is meant to."""
    low, high = band(truth.levels)
    meant, y = truth.levels[high] - truth.levels[low], truth.y[truth.seen]
    ends = forecast[truth.seen][:, [1 + low, 1 + high]].T
    held, strictly = (
        np.mean((ends[0] <= y) & (y <= ends[1])),
        np.mean((ends[0] < y) & (y < ends[1])),
    )
    if held < meant - BAND_TOLERANCE:
        advice = "expect more surprises than the quantiles suggest"
    elif strictly > meant + 1.5 * BAND_TOLERANCE:  # counts often equal an end
        advice = "it is wider than it needed to be there"
    else:
        return ""
    return (
        f"The band that is meant to hold {meant:.0%} of values held {held:.0%} of the holdout: "
        f"{advice}."
    )
