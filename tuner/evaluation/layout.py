"""Places the folds on the data, and finds the points that each one scores."""

from collections.abc import Sequence

import numpy as np

from tuner.errors import InputError
from tuner.evaluation.folds import Fold, Validation
from tuner.evaluation.metrics import Truth, naive_error
from tuner.panel import Panel
from tuner.spec import SearchOptions

DEFAULT_FOLDS = 3
SCORED_SHARE = 0.4  # of the data, by default, for the folds and the holdout together
FEW_ORIGINS = 3
LARGEST_HOLDOUT = 0.25
# Scoring must stay cheaper than training, so a fold's default size is bounded.
MAX_FORECASTS = 4096
MAX_POINTS = 100_000
MAX_DEFAULT_ORIGINS = 512


def min_history(season: int, cutoff: int) -> int:
    """How many values a series needs before a fold's cutoff to be scored in it."""
    return max(2, min(season + 1, cutoff // 2))


def lay_out(panel: Panel, options: SearchOptions, cutoffs: Sequence[int] = ()) -> Validation:
    """Place the folds and the holdout back to back at the end of the data.

    `cutoffs` are counts of training columns. Raises InputError if the data are too short.
    """
    length, reach = panel.length, options.gap + options.horizon
    step = options.step or options.horizon
    shortest = max(reach + 1, 4)

    def span(count: int) -> int:
        return reach + (count - 1) * step if count else 0

    def fold(cutoff: int, count: int) -> Fold:
        return Fold(max(0, cutoff - (options.window or cutoff)), cutoff, count, step)

    wanted = len(cutoffs) or options.folds or DEFAULT_FOLDS
    # With explicit cutoffs, the last fold and the holdout share what follows the last one.
    room = (length - max(cutoffs)) // 2 if cutoffs else int(SCORED_SHARE * length / (wanted + 1))
    series = len(panel.y)
    most = min(MAX_DEFAULT_ORIGINS, MAX_FORECASTS // series, MAX_POINTS // (series * reach))
    count = options.origins or max(1, min((room - reach) // step + 1, max(most, FEW_ORIGINS)))
    # A verdict takes a few separate stretches of time, which are worth a larger holdout.
    affordable = not cutoffs and span(FEW_ORIGINS) <= LARGEST_HOLDOUT * length
    held = max(count, FEW_ORIGINS * affordable) if options.holdout is None else options.holdout
    end = length - span(held)

    if cutoffs:
        starts = sorted(set(cutoffs))
        if starts[0] < shortest or starts[-1] + span(options.origins or 1) > end:
            raise InputError(
                f"cutoffs must leave {shortest} steps to train on and room for the horizon before "
                f"the holdout: steps {shortest} to {end - span(options.origins or 1)} of {length}, "
                f"but they are at {', '.join(map(str, starts))}"
            )
        counts = [
            options.origins or max(1, (stop - start - reach) // step + 1)
            for start, stop in zip(starts, [*starts[1:], end], strict=True)
        ]
    else:
        if options.folds is None:  # fewer folds beat folds with little to learn from
            wanted = max(1, min(wanted, (end - max(2 * reach, length // 3)) // span(count)))
        starts = [end - span(count) * back for back in range(wanted, 0, -1)]
        counts = [count] * wanted
        if starts[0] < shortest:
            raise InputError(
                f"horizon {options.horizon} is too long for {length} steps of data: {wanted} "
                f"fold(s) and the holdout need {length - starts[0] + shortest}. Shorten --horizon "
                "or lower --folds, --origins or --holdout"
            )
    folds = tuple(map(fold, starts, counts))
    return Validation(folds, fold(end, held) if held else None, fold(length, 0))


def scored_series(panel: Panel, fold: Fold, season: int) -> np.ndarray:
    """The rows with enough history before the cutoff and a value to score after it."""
    seen = ~np.isnan(panel.y[:, fold.first : fold.origins[-1] + panel.reach])
    trained = fold.cutoff - fold.first
    enough = seen[:, :trained].sum(axis=1) >= min_history(season, trained)
    return np.flatnonzero(enough & seen[:, trained:].any(axis=1))


def sample_size(reach: int) -> int:
    """How many series a fold scores at most."""
    return max(MAX_POINTS // (2 * reach), 300)


def truth_of(panel: Panel, fold: Fold, season: int, gap: int, levels: tuple[float, ...]) -> Truth:
    """The points that every trial is scored on in this fold."""
    series = scored_series(panel, fold, season)
    if len(series) > sample_size(panel.reach):
        sample = np.random.default_rng(0).choice(series, sample_size(panel.reach), replace=False)
        series = np.sort(sample)
    rows, origins = np.repeat(series, fold.count), np.tile(fold.origins, len(series))
    y = panel.y[rows[:, None], origins[:, None] + np.arange(gap, panel.reach)]
    training = panel.y[series, fold.first : fold.cutoff]
    absolute, squared = (np.repeat(naive_error(training, season, p), fold.count) for p in (1, 2))
    return Truth(rows, origins, y, absolute, squared, levels).only(~np.isnan(y).all(axis=1))
