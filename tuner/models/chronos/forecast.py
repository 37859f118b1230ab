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

CELLS_AT_ONCE = 4_000_000
LONGEST_LEAD = 256  # blank steps before an origin that are forecast through


class ChronosForecaster:
    def __init__(self, weights: Arrays, params: Params, setup: Setup) -> None:
        if not (folder := WEIGHTS.find()):
            raise InputError("this model needs the weights of Chronos-2; run `tuner download`")
        self._network = shared_network(folder, setup.device)
        self._weights, self._params, self._setup = weights, params, setup
        self.context = params["context"] + calendar.extra_context(weights)

    def predict(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        network, setup = self._network, self._setup
        firsts, ends = _spans(panel.y, rows, origins, self._params["context"])
        # The network reads blanks at the end badly, so it starts from the last value instead.
        leads = origins - ends
        leads = np.where(leads > LONGEST_LEAD, leads % min(setup.season, LONGEST_LEAD), leads)
        windows = np.column_stack([rows, firsts, ends, origins, leads])
        steps = np.column_stack([np.maximum(ends - firsts, 1), leads + setup.horizon])

        reading = readout(network.levels, setup)
        forecast = np.empty((len(rows), setup.horizon, reading.shape[1]))
        width = len(network.levels) + panel.known.shape[2] + panel.past.shape[2]
        # Windows of as many patches go together, so that nothing is spent on padding.
        for (past, ahead), alike in _alike(-(-steps // network.patch) * network.patch):
            count = max(CELLS_AT_ONCE // ((past + ahead) * width), 1)
            for n in np.split(alike, range(count, len(alike), count)):
                forecast[n] = self._quantiles(panel, windows[n], past, ahead) @ reading
        return forecast

    def _quantiles(self, panel: Panel, windows: np.ndarray, past: int, ahead: int) -> np.ndarray:
        """(N, horizon, the network's levels) for windows that fit into `past` + `ahead` steps."""
        rows, firsts, ends, origins, leads = windows.T[..., None]
        series, rows = np.unique(rows[:, 0], return_inverse=True)
        panel = calendar.with_calendar(panel.only(series), self._setup, self._weights)
        steps, horizon = np.arange(-past, ahead), self._setup.horizon
        columns = steps + np.where(steps < 0, ends, origins - leads)
        values = variates(panel, self._weights, rows, columns, steps < 0)
        is_inside = (columns >= firsts) & (steps < leads + horizon)
        found = self._continued(np.where(is_inside[:, None], values, np.nan), ahead)
        return np.take_along_axis(found, (leads + np.arange(horizon))[..., None], 1)

    def _continued(self, values: np.ndarray, ahead: int) -> np.ndarray:
        """(N, ahead, levels) in the user's units, from (N, variates, steps)."""
        size = moments(np.abs(values[:, :1]), 2)[0][..., None]
        transform, size = TRANSFORMS[self._params["transform"]], np.where(size > 0, size, 1)
        targets = [0, -1] if "last_year" in calendar.inputs_of(self._weights) else [0]
        values[:, targets] = transform.apply(values[:, targets] / size)
        mean, deviation = (moment[..., None] for moment in moments(values[..., :-ahead], 2))
        scaled = np.arcsinh((values - mean) / np.where(deviation > 0, deviation, 1))

        # A variate that never changed says nothing, and a target that never did stays as it is.
        found = np.zeros((len(values), ahead, len(self._network.levels)))
        varies = deviation[..., 0] > 0
        order = np.argsort(~varies, axis=1, kind="stable")
        for (count,), n in _alike(varies.sum(axis=1, keepdims=True) * varies[:, :1]):
            if count:
                found[n] = _unrolled(self._network, scaled[n[:, None], order[n, :count]], ahead)
        found.sort(axis=-1)
        return transform.undo(np.sinh(found) * deviation[:, :1] + mean[:, :1]) * size


def _spans(
    y: np.ndarray, rows: np.ndarray, origins: np.ndarray, context: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each window's first column with a value, and the column after its last."""
    firsts, ends = origins.copy(), origins.copy()
    for n, (row, origin) in enumerate(zip(rows, origins, strict=True)):
        seen = np.flatnonzero(~np.isnan(y[row, :origin]))
        if len(seen):
            ends[n] = seen[-1] + 1
            firsts[n] = seen[np.searchsorted(seen, ends[n] - context)]
    return firsts, ends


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
