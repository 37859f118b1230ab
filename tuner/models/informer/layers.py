"""The Informer's layers.

Sequences are (B, length, width) throughout, so every convolution is one matrix product.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tuner.family import Params
from tuner.models.neural.network import Dense
from tuner.models.neural.noise import Noise


def with_neighbours(x: Tensor) -> Tensor:
    """Each token beside the one before and after it, wrapping round: a kernel of three."""
    return torch.cat([x.roll(1, 1), x, x.roll(-1, 1)], dim=-1)


class ProbSparseAttention(nn.Module):
    """Only the factor * ln(length) most selective queries attend; the rest take the mean value."""

    def __init__(self, params: Params, *, causal: bool = False) -> None:
        super().__init__()
        width, self.heads, self.factor = params["width"], params["heads"], params["factor"]
        self.causal = causal
        inner = max(width // self.heads, 1) * self.heads
        self.query, self.key_value = Dense(width, inner), Dense(width, 2 * inner)
        self.out = Dense(inner, width)

    def forward(self, x: Tensor, memory: Tensor, noise: Noise) -> Tensor:
        """Queries from x, which for causal attention holds the last steps of `memory`."""
        size, queries, keys = len(x), x.shape[1], memory.shape[1]
        q = self.query(x).view(size, queries, self.heads, -1).transpose(1, 2)
        k, v = self.key_value(memory).view(size, keys, 2, self.heads, -1).permute(2, 0, 3, 1, 4)
        k, v = k.contiguous(), v.contiguous()
        active = self._budget(queries)
        if active == queries:
            positions = torch.arange(queries, device=x.device)[:, None]
            context = self._attend(q, k, v, positions + keys - queries)
        else:
            with torch.no_grad():
                sampled = k.index_select(2, noise.sample(self._budget(keys), keys)) @ q.mT
                selectivity = sampled.amax(dim=2).float() - sampled.sum(dim=2).float() / keys
                positions = selectivity.topk(active, sorted=False).indices[..., None]
            chosen = positions.expand(-1, -1, -1, q.shape[-1])
            attended = self._attend(q.gather(2, chosen), k, v, positions + keys - queries)
            context = self._lazy(v, queries).expand_as(q).scatter(2, chosen, attended)
        return self.out(context.transpose(1, 2).flatten(2))

    def _budget(self, length: int) -> int:
        return min(length, max(self.factor * math.ceil(math.log(length)), 1))

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, positions: Tensor) -> Tensor:
        scores = (q * q.shape[-1] ** -0.5) @ k.mT
        if self.causal:
            later = torch.arange(k.shape[2], device=k.device) > positions
            scores = scores.masked_fill(later, -math.inf)
        return scores.softmax(dim=-1) @ v

    def _lazy(self, v: Tensor, queries: int) -> Tensor:
        """What uniform attention gives: the mean of the values that a query may see."""
        if not self.causal:
            return v.mean(dim=2, keepdim=True)
        keys = v.shape[2]
        visible = torch.ones(queries, keys, dtype=v.dtype, device=v.device).tril(keys - queries)
        return (visible / visible.sum(dim=1, keepdim=True)) @ v


class FeedForward(nn.Module):
    def __init__(self, params: Params) -> None:
        super().__init__()
        self.up = Dense(params["width"], params["feed_forward"])
        self.down = Dense(params["feed_forward"], params["width"])
        self.norm = nn.LayerNorm(params["width"])

    def forward(self, x: Tensor, noise: Noise) -> Tensor:
        return self.norm(x + noise.drop(self.down(noise.drop(F.gelu(self.up(x))))))


class Attend(nn.Module):
    def __init__(self, params: Params, *, causal: bool = False) -> None:
        super().__init__()
        self.attention = ProbSparseAttention(params, causal=causal)
        self.norm = nn.LayerNorm(params["width"])

    def forward(self, x: Tensor, memory: Tensor, noise: Noise) -> Tensor:
        return self.norm(x + noise.drop(self.attention(x, memory, noise)))


class Distil(nn.Module):
    """Halves the length between encoder layers."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = Dense(3 * width, width)
        self.gain, self.shift = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.convolution(with_neighbours(x)).flatten(0, 1)
        gain, shift = self.gain.float(), self.shift.float()
        training = self.training and len(mixed) > 1
        normed = F.batch_norm(mixed, self.mean, self.variance, gain, shift, training).view_as(x)
        # ELU is increasing, so pooling first gives the same values for half the work.
        pooled = F.max_pool2d(normed[:, None].permute(0, 3, 1, 2), (1, 3), (1, 2), (0, 1))
        return F.elu(pooled[:, :, 0].mT)


class Embedding(nn.Module):
    """A projection of each token's inputs, plus its sinusoidal position."""

    def __init__(self, inputs: int, length: int, width: int) -> None:
        super().__init__()
        self.project = Dense(inputs, width, bias=False, gain=2)
        channel = torch.arange(width)
        angle = torch.arange(length)[:, None] * 10_000 ** (-(channel // 2 * 2) / width)
        self.positions = torch.where(channel % 2 == 0, angle.sin(), angle.cos())

    def forward(self, inputs: Tensor, noise: Noise) -> Tensor:
        self.positions = self.positions.to(inputs.device, inputs.dtype)
        return noise.drop(self.project(inputs) + self.positions)
