"""Randomness inside a training step, without a random number generator.

Masks and samples are slices of pools drawn once, cut at offsets that arrive with the batch. That
costs almost nothing, gives a CPU and a GPU the same numbers, and leaves no generator state for a
checkpoint or a CUDA graph to carry.
"""

import numpy as np
import torch
from torch import Tensor

OFFSET_RANGE = 1 << 16
_SITE_STRIDE = 7919


class Noise:
    def __init__(self, dropout: float, seed: int) -> None:
        self.dropout, self.seed = dropout, seed
        self._pools: dict[tuple[str, int], Tensor] = {}
        self._offset = torch.zeros(1, dtype=torch.int64)
        self._site = 0

    def begin_step(self, offset: Tensor) -> None:
        self._offset, self._site = offset, 0

    def drop(self, x: Tensor) -> Tensor:
        if not self.dropout:
            return x
        key = ("mask", x.numel())
        if key not in self._pools:
            kept = self._uniform(x.numel()) >= self.dropout
            self._pools[key] = (kept / (1 - self.dropout)).to(x.device, x.dtype)
        return x * self._cut(self._pools[key], x.numel()).view(x.shape)

    def sample(self, count: int, below: int) -> Tensor:
        """`count` random integers under `below`."""
        key = (f"below {below}", count)
        if key not in self._pools:
            self._pools[key] = (self._uniform(count) * below).long().to(self._offset.device)
        return self._cut(self._pools[key], count)

    def _uniform(self, size: int) -> Tensor:
        rng = np.random.default_rng([self.seed, size])
        values = rng.random(size + 2 * OFFSET_RANGE, dtype=np.float32)
        return torch.from_numpy(values).clamp_(max=0.9999)

    def _cut(self, pool: Tensor, size: int) -> Tensor:
        self._site += 1
        pool = pool[self._site * _SITE_STRIDE % OFFSET_RANGE :]
        if pool.is_cuda:  # a graph would freeze a Python integer
            return pool.unfold(0, size, 1)[self._offset][0]
        return pool.narrow(0, int(self._offset), size)


class Silence(Noise):
    """At prediction: no dropout, and evenly spaced samples, so a forecast is always the same."""

    def __init__(self, device: str) -> None:
        super().__init__(0, 0)
        self.device = device

    def sample(self, count: int, below: int) -> Tensor:
        return (torch.arange(1, 2 * count, 2, device=self.device) * below) // (2 * count)
