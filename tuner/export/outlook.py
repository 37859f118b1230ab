"""Forecasts as the user's tables: one row per series and step, or summed over either."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from tuner.data import Dataset
from tuner.data.table import listing, name_key
from tuner.errors import InputError
from tuner.evaluation.metrics import quantile_name
from tuner.forecast.calibration import is_whole
from tuner.forecast.marginals import Marginals
from tuner.forecast.sums import JointErrors, Terms, block_sums, group_sums, sum_quantiles

Levels = Sequence[float]


@dataclass(frozen=True, eq=False)
class Outlook:
    """A forecast of each series of `dataset`, from column `starts[series]` on."""

    dataset: Dataset
    starts: np.ndarray
    marginals: Marginals
    errors: JointErrors | None
    is_rounded: bool

    def table(self, levels: Levels) -> pd.DataFrame:
        forecast, own = self.marginals.forecast, self.marginals.setup.levels
        quantiles = forecast[..., 1:] if tuple(levels) == own else self._quantiles(levels)
        columns = _columns(forecast[..., 0], quantiles, levels)
        frame = self.dataset.frame(np.arange(len(forecast)), self.starts, columns)
        return frame[self._is_open().ravel()].reset_index(drop=True)

    def sums(self, by: Sequence[str] | None, over: int, levels: Levels) -> pd.DataFrame:
        """Over blocks of steps, and over the series that agree in the columns `by`, if given."""
        dataset, marginals, counted = self.dataset, self.marginals, self._is_open()
        labels, codes = dataset.labels(), groupings(dataset)
        names = list(dataset.ids) if by is None else _found(by, list(labels))
        if by is not None:
            counted &= ~dataset.ended()[:, None]
        keys = pd.DataFrame(np.stack([*(codes[name] for name in names), self.starts], axis=1))
        groups = keys.groupby(list(keys)).ngroup().to_numpy()
        member = np.unique(groups, return_index=True)[1]

        def total(values: np.ndarray) -> np.ndarray:
            return group_sums(block_sums(np.where(counted, values, 0), over), groups)

        terms = Terms.of_blocks(marginals.cumulants(), counted, over).grouped(groups)
        quantiles = np.empty((*terms.mean.shape, 0))
        if self.errors and levels:
            quantiles = sum_quantiles(terms, groups, codes, self.errors, over, levels)
            quantiles = quantiles.round() if is_whole(dataset.panel.y) else quantiles
            quantiles = quantiles.clip(
                *(total(b)[..., None] for b in (marginals.low, marginals.high))
            )
            if (is_alone := terms.count == 1).any():  # the sum of one value is that value
                for position, values in enumerate(np.moveaxis(self._quantiles(levels), -1, 0)):
                    quantiles[..., position][is_alone] = total(values)[is_alone]

        group, block = np.nonzero(terms.count)
        table = {name: labels[name][member[group]] for name in names}
        table[dataset.schema.time_name] = dataset.times(self.starts[member[group]] + block * over)
        if over > 1:
            steps = block_sums(group_sums(counted.astype(int), groups) > 0, over)
            table["steps" + "_" * ("steps" in table)] = steps[group, block]
        values = _columns(terms.mean[group, block], quantiles[group, block] + 0.0, levels)
        return pd.DataFrame(table | values)

    def _quantiles(self, levels: Levels) -> np.ndarray:
        marginals = self.marginals
        found = marginals.quantiles(levels)
        if self.is_rounded:
            found = found.round().clip(marginals.low[..., None], marginals.high[..., None]) + 0.0
        return found

    def _is_open(self) -> np.ndarray:
        count, horizon, _ = self.marginals.forecast.shape
        return np.array(self.dataset.is_open(np.arange(count), self.starts, horizon))


def groupings(dataset: Dataset) -> dict[str, np.ndarray]:
    """Per id and static column, each series' position among its sorted labels."""
    labels = dataset.labels().items()
    return {name: pd.factorize(v, sort=True, use_na_sentinel=False)[0] for name, v in labels}


def _columns(point: np.ndarray, quantiles: np.ndarray, levels: Levels) -> dict[str, np.ndarray]:
    named = zip(map(quantile_name, levels), np.moveaxis(quantiles, -1, 0), strict=True)
    return {"forecast": point, **dict(named)}


def _found(wanted: Sequence[str], names: list[str]) -> list[str]:
    """The model's spelling of each, whatever its case and spacing."""
    spelled = {name_key(name): name for name in names}
    for name in wanted:
        if name_key(name) not in spelled:
            close = get_close_matches(name, names, n=1)
            raise InputError(
                f"by is {name!r:.60}, which is not an id or static column of the model. "
                f"{f'Did you mean {close[0]!r}? ' if close else ''}"
                f"It has {listing(names, 20) or 'none'}; give the job others with --static."
            )
    return list(dict.fromkeys(n if n in names else spelled[name_key(n)] for n in wanted))
