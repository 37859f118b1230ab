"""Places the folds on the data, and finds the points that each one scores."""

from collections.abc import Sequence
from dataclasses import replace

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
MANY_SERIES = 30
# Scoring must stay cheaper than training, so a fold's default size is bounded.
MAX_FORECASTS = 4096
MAX_POINTS = 100_000
MAX_DEFAULT_ORIGINS = 512
OUTLOOK_SECONDS = 1.0  # for a member's forecasts from the end of the data
FEWEST_IN_OUTLOOK, MOST_IN_OUTLOOK = 8, 2000  # series; more would keep a reader waiting


def min_history(season: int, cutoff: int) -> int:
    """How many values a series needs before a fold's cutoff to be scored in it."""
    return max(2, min(season + 1, cutoff // 2))


def lay_out(panel: Panel, options: SearchOptions, cutoffs: Sequence[int] = ()) -> Validation:
    """Raises InputError if the data are too short. `cutoffs` are counts of training columns."""
    spans = panel.ends() - np.isnan(panel.y).argmin(axis=1)
    if cutoffs or not _cover_separate_periods(panel, spans):
        # Sized for one long series, folds would lie before most of the others begin.
        ages = panel.length - panel.ends() + spans
        return _lay_out(panel.length, int(np.quantile(ages, 0.75)), len(spans), options, cutoffs)
    length = int(np.quantile(spans, 0.5, method="higher"))
    typical = _lay_out(length, length, len(spans), options, ())

    def moved(fold: Fold) -> Fold:
        cutoff = fold.cutoff + panel.length - length
        first = max(cutoff - (options.window or cutoff), 0)
        return replace(fold, first=first, cutoff=cutoff, own_ends=True)

    holdout = typical.holdout and moved(typical.holdout)
    return Validation(tuple(map(moved, typical.folds)), holdout, moved(typical.final))


def _cover_separate_periods(panel: Panel, spans: np.ndarray) -> bool:
    """Whether folds at the end of the data would score few of the series, and few in all."""
    going_on = panel.ends() > panel.length * (1 - SCORED_SHARE / (DEFAULT_FOLDS + 1))
    return bool(
        going_on.mean() <= 0.5
        and going_on.sum() < MANY_SERIES
        and np.median(spans) <= (1 - SCORED_SHARE) * panel.length
    )


def _lay_out(
    length: int, typical: int, series: int, options: SearchOptions, cutoffs: Sequence[int]
) -> Validation:
    """The folds and the holdout, back to back at the end. `typical` is a series' length."""
    reach = options.gap + options.horizon
    step = options.step or options.horizon
    shortest = max(reach + 1, 4)

    def span(count: int) -> int:
        return reach + (count - 1) * step if count else 0

    def fold(cutoff: int, count: int) -> Fold:
        return Fold(max(0, cutoff - (options.window or cutoff)), cutoff, count, step)

    wanted = len(cutoffs) or options.folds or DEFAULT_FOLDS
    # With explicit cutoffs, the last fold and the holdout share what follows the last one.
    room = (length - max(cutoffs)) // 2 if cutoffs else int(SCORED_SHARE * typical / (wanted + 1))
    most = min(MAX_DEFAULT_ORIGINS, MAX_FORECASTS // series, MAX_POINTS // (series * reach))
    count = options.origins or max(1, min((room - reach) // step + 1, max(most, FEW_ORIGINS)))
    # A verdict takes a few separate stretches of time, which are worth a larger holdout.
    affordable = not cutoffs and span(FEW_ORIGINS) <= LARGEST_HOLDOUT * typical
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


def _lags(panel: Panel, fold: Fold) -> np.ndarray:
    """Per series, how many columns before the fold's own its columns lie."""
    return panel.length - panel.ends() if fold.own_ends else np.zeros(len(panel.y), int)


def _aligned(panel: Panel, fold: Fold) -> np.ndarray:
    """The targets, with each series moved to where the fold's columns apply to it."""
    if not fold.own_ends:
        return panel.y
    columns = np.arange(panel.length) - _lags(panel, fold)[:, None]
    return np.take_along_axis(panel.y, columns, axis=1)  # what wraps round is blank


def training_of(panel: Panel, fold: Fold) -> Panel:
    """All that a fit on the fold may see."""
    if not fold.own_ends:
        return panel.between(fold.first, fold.cutoff)
    columns = np.arange(panel.length) + _lags(panel, fold)[:, None]
    hidden = (columns < fold.first) | (columns >= fold.cutoff)
    y, past = np.where(hidden, np.nan, panel.y), np.where(hidden[..., None], np.nan, panel.past)
    return replace(panel, y=y, past=past).between(0, fold.cutoff)


def scored_series(panel: Panel, fold: Fold, season: int) -> np.ndarray:
    """The rows with enough history before the cutoff and a value to score after it."""
    seen = ~np.isnan(_aligned(panel, fold)[:, fold.first : fold.origins[-1] + panel.reach])
    trained = fold.cutoff - fold.first
    counts = seen[:, :trained].sum(axis=1)
    enough = counts >= min_history(season, int(counts.max()) if fold.own_ends else trained)
    return np.flatnonzero(enough & seen[:, trained:].any(axis=1))


def sample_size(fold: Fold, reach: int) -> int:
    """How many series a fold scores at most."""
    return fold.series or max(MAX_POINTS // (2 * reach), 300)


def forecasts_in(fold: Fold, series: int, reach: int) -> int:
    return min(series, sample_size(fold, reach)) * fold.count


def outlook_size(forecast_seconds: float) -> int:
    """How many series a final fit forecasts, as its only test."""
    return int(np.clip(OUTLOOK_SECONDS / forecast_seconds, FEWEST_IN_OUTLOOK, MOST_IN_OUTLOOK))


def truth_of(panel: Panel, fold: Fold, season: int, gap: int, levels: tuple[float, ...]) -> Truth:
    """The points that every trial is scored on in this fold."""
    series = scored_series(panel, fold, season)
    if len(series) > (most := sample_size(fold, panel.reach)):
        rng = np.random.default_rng(fold.cutoff if fold.series else 0)  # small samples take turns
        series = np.sort(rng.choice(series, most, replace=False))
    rows = np.repeat(series, fold.count)
    origins = np.tile(fold.origins, len(series)) - _lags(panel, fold)[rows]
    points = points_of(rows, origins, gap, panel.reach)
    y, weight = panel.y[points], None if panel.weight is None else panel.weight[points]
    training = _aligned(panel, fold)[series, fold.first : fold.cutoff]
    absolute, squared = (np.repeat(naive_error(training, season, p), fold.count) for p in (1, 2))
    truth = Truth(rows, origins, y, absolute, squared, levels, weight)
    return truth.only(~np.isnan(y).all(axis=1))


def benchmark_on(benchmark: np.ndarray, truth: Truth, gap: int) -> tuple[Truth, np.ndarray]:
    """The truth where the user's own (S, T) forecast has a value, and that as a forecast."""
    values = benchmark[points_of(truth.rows, truth.origins, gap, gap + truth.y.shape[1])]
    forecast = np.repeat(np.nan_to_num(values)[..., None], 1 + len(truth.levels), axis=-1)
    return replace(truth, y=np.where(np.isnan(values), np.nan, truth.y)), forecast


def has_room_for_holdout(panel: Panel, options: SearchOptions, count: int) -> bool:
    """Whether the data have room for a holdout of `count` origins, with folds to score."""
    try:
        laid_out = lay_out(panel, options.model_copy(update={"holdout": count}))
    except InputError:
        return False
    return not options.cutoffs and all(
        len(scored_series(panel, fold, 1)) for fold in laid_out.folds
    )


def points_of(
    rows: np.ndarray, origins: np.ndarray, gap: int, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """The (N, H) index of the cells that forecasts cover."""
    return rows[:, None], origins[:, None] + np.arange(gap, reach)
