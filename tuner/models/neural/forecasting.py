"""Forecasts from a trained network: in one pass, or fed back along sampled paths."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from tuner.family import Params, Setup
from tuner.models.calendar import extra_context
from tuner.models.history import normal_scores
from tuner.models.neural.network import Network, bind, knots, one_thread, output_count
from tuner.models.neural.noise import Silence
from tuner.models.neural.statistics import Sizes, target_scale
from tuner.models.neural.windows import Batch, WindowSource
from tuner.panel import Arrays, Panel

PATHS = 32
REACH = 3  # times the range of a window
CHUNK_VALUES = 50_000  # window values per forward pass: small enough to stay in cache


def _interpolation(levels: tuple[float, ...], knots: tuple[float, ...]) -> np.ndarray:
    """(levels, knots) weights, linear in normal scores and extended straight past the ends."""
    wanted, known = normal_scores(levels), normal_scores(knots)
    left = np.clip(np.searchsorted(known, wanted) - 1, 0, len(known) - 2)
    share = ((wanted - known[left]) / (known[left + 1] - known[left]))[:, None]
    return (1 - share) * np.eye(len(known))[left] + share * np.eye(len(known))[left + 1]


class NeuralForecaster:
    def __init__(self, kind: type[Network], weights: Arrays, params: Params, setup: Setup) -> None:
        self.stats, self.setup = weights, setup
        self.network = kind(params, Sizes.of(weights, setup, output_count(setup))).eval()
        self.context = self.network.context + extra_context(weights) + self.network.sizes.last_year
        for name, buffer in self.network.named_buffers():
            buffer.copy_(torch.tensor(weights[name]))
        self.network.to(setup.device)
        bind(self.network, self._tensor(weights["average"]))
        self.noise = Silence(setup.device)
        self.knots = knots(setup)
        self.to_levels = self._tensor(_interpolation((0.5, *setup.levels), self.knots))

    def predict(self, panel: Panel, rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
        panel, rows, scale = self._with_scales(panel, rows, origins)
        source = WindowSource(panel, scale, self.stats, self.network.context, self.setup)
        recursive = self.network.steps < self.setup.horizon
        size = max(CHUNK_VALUES // (self.network.context + self.network.steps), 64)
        size = max(size * (16 if self.setup.device != "cpu" else 1) // (8 if recursive else 1), 1)
        forecast = self._recursive if recursive else self._direct
        positions = torch.tensor(np.stack([rows, origins]), device=self.setup.device).long()
        with torch.inference_mode(), one_thread():
            parts = [forecast(source.batch(*chunk)) for chunk in positions.split(size, dim=1)]
        centre, spread = scale[:, rows, None, None]
        return centre + spread * torch.cat(parts).cpu().numpy()

    def _with_scales(
        self, panel: Panel, rows: np.ndarray, origins: np.ndarray
    ) -> tuple[Panel, np.ndarray, np.ndarray]:
        """The panel to read, its rows to forecast, and its series' scales.

        A series that was new or constant in training is scaled by its own history up to each
        origin, so it gets a row per forecast.
        """
        fitted = self.stats["target_scale"][:, panel.series] * (panel.series >= 0)
        unscaled = fitted[1, rows] == 0
        if not unscaled.any():
            return panel, rows, fitted
        before = np.arange(panel.length) < origins[unscaled, None]
        own = target_scale(np.where(before, panel.y[rows[unscaled]], np.nan))
        extended = panel.only(np.concatenate([np.arange(len(panel.y)), rows[unscaled]]))
        rows = np.where(unscaled, len(panel.y) + np.cumsum(unscaled) - 1, rows)
        return extended, rows, np.concatenate([fitted, own], axis=1)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.setup.device)

    def _forward(self, window: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Sorted knots (B, steps, knots), and the last output (B, steps): the mean, if learned."""
        scaled = self.network.scale(window, batch)
        output = self.network(self.network.inputs(scaled, batch), self.noise)
        output = (scaled.base[:, None] + scaled.unit[:, None] * output).mT
        return output[..., : len(self.knots)].sort(dim=-1).values, output[..., -1]

    def _direct(self, batch: Batch) -> Tensor:
        quantiles, mean = self._forward(batch.take(batch.source.y, -self.network.context, 0), batch)
        forecast = quantiles @ self.to_levels.T
        if self.setup.wants_mean:
            forecast[..., 0] = mean
        return forecast

    @cached_property
    def _path_weights(self) -> Tensor:
        """(horizon, PATHS, knots): at each step, the paths cover the distribution evenly.

        Every series uses the same draws, so that its forecast does not depend on the batch.
        """
        even = _interpolation(tuple((np.arange(PATHS) + 0.5) / PATHS), self.knots)
        rng = np.random.default_rng(0)
        return self._tensor(np.stack([rng.permutation(even) for _ in range(self.setup.horizon)]))

    def _recursive(self, batch: Batch) -> Tensor:
        fields = ("rows", "origins", "starts", "observed_starts")
        batch = replace(batch, **{f: getattr(batch, f).repeat_interleave(PATHS) for f in fields})
        window = batch.take(batch.source.y, -self.network.context, 0)
        levels = self._tensor(np.array((0.5, *self.setup.levels)))
        # Fed its own output, a network can run away, so paths stay within reach of the history.
        low, high = window.aminmax(dim=1)
        reach = (high - low + 1) * max(REACH, 2 * self.setup.horizon / self.network.context)
        low, high = (low - reach).view(-1, PATHS), (high + reach).view(-1, PATHS)
        steps = []
        for step, weights in enumerate(self._path_weights):
            quantiles, mean = self._forward(window, batch.moved_on(step))
            drawn = (
                (quantiles.view(-1, PATHS, len(self.knots)) * weights).sum(dim=-1).clamp_(low, high)
            )
            window = torch.cat([window[:, 1:], drawn.view(-1, 1)], dim=1)
            forecast = drawn.quantile(levels, dim=1).T
            if self.setup.wants_mean:
                forecast[:, 0] = mean.view(-1, PATHS).clamp(low, high).mean(dim=1)
            steps.append(forecast)
        return torch.stack(steps, dim=1)
