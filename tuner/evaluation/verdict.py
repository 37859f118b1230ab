"""How far to trust the result, in plain words, from the holdout."""

from collections.abc import Mapping

import numpy as np
from scipy.special import stdtrit

from tuner.evaluation.metrics import Truth
from tuner.evaluation.results import Conclusion, Judgement

CONFIDENCE = 0.95
FEWEST_BLOCKS, MOST_BLOCKS = 3, 8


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


def judge(
    truth: Truth, forecast: np.ndarray, naive: Mapping[str, np.ndarray], metric: str, reach: int
) -> Judgement:
    """The gain over the better naive baseline, with a jackknife interval over time blocks."""
    scores = {name: truth.score(metric, values) for name, values in naive.items()}
    baseline = min(scores, key=lambda name: scores[name])
    score, reference = truth.score(metric, forecast), scores[baseline]
    gain = 1 - score / reference if reference else 0.0
    blocks, interval = time_blocks(truth, reach), None
    if len(blocks) >= FEWEST_BLOCKS and reference:
        differences = [
            truth.only(~block).score(metric, naive[baseline][~block])
            - truth.only(~block).score(metric, forecast[~block])
            for block in blocks
        ]
        error = np.std(differences) * np.sqrt(len(blocks) - 1) / reference
        margin = float(stdtrit(len(blocks) - 1, (1 + CONFIDENCE) / 2) * error)
        interval = [gain - margin, min(gain + margin, 1)]

    name = baseline.replace("_", " ")
    change = f"{metric} is {abs(gain):.1%} {'lower' if gain >= 0 else 'higher'} than {name}'s"
    conclusion: Conclusion
    if not reference:
        conclusion, text = "no clear gain", f"No gain is possible: {name} made no error."
    elif interval is None:
        conclusion = "too little data"
        text = (
            f"Too little data to say: the holdout's {change}, but it has {len(blocks)} separate "
            f"stretch(es) of time and an interval takes {FEWEST_BLOCKS} (raise --holdout)."
        )
    else:
        conclusion = (
            "better" if interval[0] > 0 else "worse" if interval[1] < 0 else "no clear gain"
        )
        opening = "No clear gain over" if conclusion == "no clear gain" else f"{conclusion} than"
        text = (
            f"{opening.capitalize()} {name}: on the holdout, {change} "
            f"({CONFIDENCE:.0%} interval of the gain: {interval[0]:.1%} to {interval[1]:.1%})."
        )
    return {
        "baselines": scores,
        "baseline": baseline,
        "gain": gain,
        "interval": interval,
        "conclusion": conclusion,
        "verdict": text,
    }
