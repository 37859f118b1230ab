"""Products with a fixed (outputs, inputs) matrix, in the fastest arithmetic that a machine has."""

import os
from collections.abc import Callable
from functools import reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, linear

from tuner.errors import InputError

Product = Callable[[Tensor], Tensor]  # (..., inputs) -> (..., outputs)

PRECISION_VARIABLE = "TUNER_CHRONOS_PRECISION"
PRECISIONS = ("float32", "bfloat16", "int8")
TOKENS_AT_ONCE = 640  # on a CPU; more fall out of its caches
_HADAMARD = reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * 5) / 32**0.5


def chosen_precision(device: str) -> str:
    """The fastest, unless the user asks for one. int8 is for x86 processors only."""
    asked = os.environ.get(PRECISION_VARIABLE)
    if asked and asked not in PRECISIONS:
        raise InputError(f"{PRECISION_VARIABLE} is {asked!r}; use one of {', '.join(PRECISIONS)}")
    if device != "cpu" or not torch.cpu._is_avx2_supported():
        return "bfloat16" if asked == "bfloat16" else "float32"
    return asked or "int8"


def product(matrix: Tensor, precision: str) -> Product:
    if precision == "int8":
        return _in_bytes(matrix)
    dtype = getattr(torch, precision)
    can_pack = precision == "float32" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    if matrix.is_cuda or not (torch.cpu._is_avx2_supported() and can_pack):
        plain = matrix.to(dtype, copy=True)
        return lambda x: linear(x.to(dtype), plain)
    packed = torch.ops.mkldnn._reorder_linear_weight(matrix.to(dtype), TOKENS_AT_ONCE)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x.to(dtype), packed, None, "none", [], "")


def product_after_relu(matrix: Tensor, precision: str) -> Product:
    """About one unit in ten is active, so a CPU adds up just their columns."""
    if matrix.is_cuda:
        dense = product(matrix, precision)
        return lambda x: dense(x.relu_())
    columns = matrix.T.to(torch.float32 if precision == "float32" else torch.bfloat16).contiguous()

    def multiply(x: Tensor) -> Tensor:
        # A positive float is a positive integer too, and NumPy has no bfloat16.
        bits = x.view(torch.int16 if x.itemsize == 2 else torch.int32).numpy().ravel()
        active = _positions(bits > 0)
        starts = np.searchsorted(active, np.arange(0, len(bits), len(columns)))
        units, bags, values = map(torch.from_numpy, (active % len(columns), starts, bits[active]))
        sizes = values.view(x.dtype).to(columns.dtype)
        sums = embedding_bag(units, columns, bags, mode="sum", per_sample_weights=sizes)
        return sums.unflatten(0, x.shape[:-1])

    return multiply


def _positions(flags: np.ndarray) -> np.ndarray:
    """As np.flatnonzero, which is three times as slow on flags this sparse. Needs a count of 4n."""
    fours = flags.view(np.uint32)
    used = np.flatnonzero(fours != 0)
    within = np.flatnonzero(fours.take(used).view(bool))
    return used.take(within >> 2) * 4 + (within & 3)


def _in_bytes(matrix: Tensor) -> Product:
    """Each row of the matrix has its own scale, and so has each token."""
    matrix = _evened(matrix)
    # Without VNNI, a CPU adds two neighbouring products in 16 bits, which must not overflow.
    sizes = matrix.abs()
    units = (sizes[:, ::2] + sizes[:, 1::2]).amax(dim=1).clamp_min(1e-30) / 127
    whole = matrix.div_(units[:, None]).round_().to(torch.int8)
    packed = torch.ops.onednn.qlinear_prepack(whole, [TOKENS_AT_ONCE, matrix.shape[1]])
    zeros = torch.zeros(len(matrix), dtype=torch.int64)

    def multiply(x: Tensor) -> Tensor:
        x = _evened(x)
        unit = x.abs().amax(dim=-1, keepdim=True).clamp_min(1e-30) / 127
        tokens = x.div_(unit).add_(128.5).to(torch.uint8)
        return torch.ops.onednn.qlinear_pointwise(
            tokens, 1.0, 128, packed, units, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(unit)

    return multiply


def _evened(x: Tensor) -> Tensor:
    """A rotation that spreads large values over their neighbours, which halves rounding errors."""
    return (x.reshape(-1, len(_HADAMARD)) @ _HADAMARD).view(x.shape)
