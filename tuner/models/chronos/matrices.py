"""Products with a fixed matrix, in the fastest arithmetic that the hardware has."""

import os
from collections.abc import Callable

import torch
from torch import Tensor

from tuner.errors import InputError

Product = Callable[[Tensor], Tensor]  # (..., inputs) -> (..., outputs)

PRECISION_VARIABLE = "TUNER_CHRONOS_PRECISION"
PRECISIONS = ("float32", "bfloat16", "int8")
TOKENS_AT_ONCE = 1024  # on a CPU; more fall out of its caches


def chosen_precision(device: str) -> str:
    asked = os.environ.get(PRECISION_VARIABLE)
    if asked and asked not in PRECISIONS:
        raise InputError(f"{PRECISION_VARIABLE} is {asked!r}; use {', '.join(PRECISIONS)}")
    if device != "cpu" or not torch.cpu._is_avx2_supported():
        return "float32"
    has_bfloat16 = (
        torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
    if asked == "bfloat16" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        raise InputError(f"{PRECISION_VARIABLE} is bfloat16, which this CPU lacks; unset it")
    return asked or ("bfloat16" if has_bfloat16 else "int8")


def product(matrix: Tensor, precision: str, *, never_negative: bool = False) -> Product:
    """`matrix` is (outputs, inputs). `never_negative` is a promise about the inputs."""
    if precision == "int8":
        return _in_bytes(matrix, never_negative)
    if matrix.is_cuda or not torch.cpu._is_avx2_supported():
        return lambda x: torch.nn.functional.linear(x, matrix)
    dtype = getattr(torch, precision)
    packed = torch.ops.mkldnn._reorder_linear_weight(matrix.to(dtype), TOKENS_AT_ONCE)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x.to(dtype), packed, None, "none", [], "")


def _in_bytes(matrix: Tensor, never_negative: bool) -> Product:
    """Each row of the matrix, and each token, has its own scale."""
    # Without VNNI, a CPU adds two neighbouring products in 16 bits, which must not overflow.
    sizes = matrix.abs()
    units = (sizes[:, ::2] + sizes[:, 1::2]).amax(dim=1).clamp_min(1e-30) / 127
    whole = torch.div(matrix, units[:, None], out=sizes).round_().to(torch.int8)
    packed = torch.ops.onednn.qlinear_prepack(whole, [TOKENS_AT_ONCE, matrix.shape[1]])
    offsets = torch.zeros(len(matrix), dtype=torch.int64)
    zero, steps = (0, 255) if never_negative else (128, 127)

    def multiply(x: Tensor) -> Tensor:
        unit = (x if never_negative else x.abs()).amax(-1, keepdim=True).clamp_min(1e-30) / steps
        tokens = (x / unit).add_(zero + 0.5).to(torch.uint8)
        return torch.ops.onednn.qlinear_pointwise(
            tokens, 1.0, zero, packed, units, offsets, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(unit)

    return multiply
