"""Cuts windows from a panel, has the network continue them, and reads off the levels asked for."""

from collections.abc import Iterator

import numpy as np

from tuner.errors import InputError
from tuner.family import Params, Setup
from tuner.models import calendar
from tuner.models.chronos.inputs import variates
from tuner.models.chronos.network import Network, shared_network
from tuner.models.chronos.quantiles import TRANSFORMS, readout
from tuner.models.chronos.weights import WEIGHTS
from tuner.models.history import moments
from tuner.panel import Arrays, Panel

WINDOWS_AT_ONCE = 256
LONGEST_LEAD = 256  # blank steps before an origin that are forecast through


class ChronosForecaster:
    def __init__(self, weights: Arrays, params: Params, setup: Setup) -> None:
        self._weights, self._params, self._setup = weights, params, setup
        self.context = params["context"] + calendar.extra_context(weights)

    def predict(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        if not (folder := WEIGHTS.find()):
            raise InputError("this model needs the weights of Chronos-2; run `tuner download`")
        network, setup = shared_network(folder, self._setup.device), self._setup
        reading = readout(network.levels, setup)
        forecast = np.empty((len(rows), setup.horizon, reading.shape[1]))
        for start in range(0, len(rows), WINDOWS_AT_ONCE):
            part = slice(start, start + WINDOWS_AT_ONCE)
            forecast[part] = self._quantiles(network, panel, rows[part], origins[part]) @ reading
        return forecast

    def _quantiles(
        self, network: Network, panel: Panel, rows: np.ndarray, origins: np.ndarray
    ) -> np.ndarray:
        """(N, horizon, the network's levels). Windows of one size go together, with no padding."""
        horizon, patch = self._setup.horizon, network.patch
        series, rows = np.unique(rows, return_inverse=True)
        panel = calendar.with_calendar(panel.only(series), self._setup, self._weights)
        firsts, ends = _spans(panel.y[rows], origins, self._params["context"])
        # The network reads blanks at the end badly, so it starts from the last value instead.
        leads = origins - ends
        leads = np.where(leads > LONGEST_LEAD, leads % min(self._setup.season, LONGEST_LEAD), leads)
        sizes = (
            -(-np.column_stack([np.maximum(ends - firsts, 1), leads + horizon]) // patch) * patch
        )
        quantiles = np.empty((len(rows), horizon, len(network.levels)))
        for (past, ahead), n in _alike(sizes):
            steps, lead = np.arange(-past, ahead), leads[n, None]
            columns = steps + np.where(steps < 0, ends[n, None], origins[n, None] - lead)
            values = variates(panel, self._weights, rows[n], columns, steps < 0)
            is_inside = (columns >= firsts[n, None]) & (steps < lead + horizon)
            found = self._continued(network, np.where(is_inside[:, None], values, np.nan), ahead)
            quantiles[n] = np.take_along_axis(found, (lead + np.arange(horizon))[..., None], 1)
        return quantiles

    def _continued(self, network: Network, values: np.ndarray, ahead: int) -> np.ndarray:
        """(N, ahead, levels) in the user's units, from (N, variates, steps)."""
        size = moments(np.abs(values[:, :1]), 2)[0][..., None]
        transform, size = TRANSFORMS[self._params["transform"]], np.where(size > 0, size, 1)
        targets = [0, -1] if "last_year" in calendar.inputs_of(self._weights) else [0]
        values[:, targets] = transform.apply(values[:, targets] / size)
        mean, deviation = (moment[..., None] for moment in moments(values[..., :-ahead], 2))
        scaled = np.arcsinh((values - mean) / np.where(deviation > 0, deviation, 1))

        # A variate that never changed says nothing, and a target that never did stays as it is.
        found = np.zeros((len(values), ahead, len(network.levels)))
        varies = deviation[..., 0] > 0
        order = np.argsort(~varies, axis=1, kind="stable")
        for (count,), n in _alike(varies.sum(axis=1, keepdims=True) * varies[:, :1]):
            if count:
                found[n] = _unrolled(network, scaled[n[:, None], order[n, :count]], ahead)
        found.sort(axis=-1)
        return transform.undo(np.sinh(found) * deviation[:, :1] + mean[:, :1]) * size


def _spans(y: np.ndarray, origins: np.ndarray, context: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window's first column with a value, and the column after its last."""
    columns = np.arange(y.shape[1])
    seen = ~np.isnan(y) & (columns < origins[:, None])
    is_empty = ~seen.any(axis=1)
    ends = np.where(is_empty, origins, y.shape[1] - seen[:, ::-1].argmax(axis=1))
    firsts = (seen & (columns >= ends[:, None] - context)).argmax(axis=1)
    return np.where(is_empty, origins, firsts), ends


def _alike(keys: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Each distinct row of `keys`, with the positions that have it."""
    for key in np.unique(keys, axis=0):
        yield key.tolist(), np.flatnonzero((keys == key).all(axis=1))


def _unrolled(network: Network, scaled: np.ndarray, ahead: int) -> np.ndarray:
    """Beyond its reach, the network continues its own median."""
    rounds: list[np.ndarray] = []
    middle, stop = network.levels.index(0.5), scaled.shape[2]
    for start in range(stop - ahead, stop, network.reach):
        steps = min(network.reach, stop - start)
        found = network(scaled[..., max(start - network.longest_context, 0) : start + steps], steps)
        median = found[..., [middle]]
        scaled[:, 0, start : start + steps] = median[..., 0]
        if rounds:  # a median has no noise, which would make the network too sure
            before = np.abs(rounds[-1] - rounds[-1][..., [middle]])[:, network.reach // 2 :]
            spread = np.maximum(np.abs(found - median), before.mean(axis=1, keepdims=True))
            found = median + np.sign(np.arange(len(network.levels)) - middle) * spread
        rounds.append(found)
    return np.concatenate(rounds, axis=1)
