"""The Chronos-2 network (Ansari et al., arXiv 2510.15821), arranged for forecasting only.

A token is a patch of steps of one variate. Each block attends over time, then over the variates,
then applies an MLP. Tokens are (batch, variates, time, width), and variate 0 is the target.
"""

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from tuner.errors import InputError
from tuner.models.chronos.matrices import (
    TOKENS_AT_ONCE,
    chosen_precision,
    product,
    product_after_relu,
)
from tuner.models.chronos.weights import CONFIG, TENSORS, remedy_for

Read = Callable[[str], Tensor]  # a published tensor, by its name

GPU_TOKENS_AT_ONCE = 16_384
HIDDEN = -1e30  # added to the score of a patch that holds no value

_loading = threading.Lock()
_loaded: dict[tuple[str, str, str], "Network"] = {}


def shared_network(folder: Path, device: str) -> "Network":
    """One per process, whichever copy of the files is named."""
    config, precision = (folder / CONFIG).read_text(), chosen_precision(device)
    with _loading:
        if (key := (config, device, precision)) not in _loaded:
            try:
                with safe_open(folder / TENSORS, "pt", device) as file:
                    _loaded[key] = Network(file.get_tensor, json.loads(config), precision)
            except (SafetensorError, json.JSONDecodeError) as error:
                fault = f"the weights in {folder} are damaged ({error})"
                raise InputError(f"{fault}; {remedy_for(folder)}") from None
        return _loaded[key]


class Network:
    def __init__(self, read: Read, config: dict[str, Any], precision: str) -> None:
        own = config["chronos_config"]
        self.levels: tuple[float, ...] = tuple(own["quantiles"])
        self.patch: int = own["input_patch_size"]
        self.reach: int = own["max_output_patches"] * self.patch
        self.longest_context: int = own["context_length"]
        self._time_scale = own["time_encoding_scale"]
        self._separator = read("shared.weight")[config["reg_token_id"]].clone()
        self._device = self._separator.device
        self._tokens_at_once = GPU_TOKENS_AT_ONCE if self._separator.is_cuda else TOKENS_AT_ONCE
        self._epsilon, size = config["layer_norm_epsilon"], config["d_kv"]
        self._frequencies = config["rope_theta"] ** (-torch.arange(0, size, 2) / size)
        self._embed = _Residual(read, "input_patch_embedding")
        self._blocks = [
            _Block(read, f"encoder.block.{n}.layer", config, precision)
            for n in range(config["num_layers"])
        ]
        self._final_gain = read("encoder.final_layer_norm.weight").clone()
        self._head = _Residual(read, "output_patch_embedding")

    def __call__(self, values: np.ndarray, ahead: int) -> np.ndarray:
        """(B, ahead, levels) quantiles of the target's last `ahead` steps.

        `values` is (B, variates, steps), scaled, with NaN where unknown. Both counts of steps
        are whole patches.
        """
        tokens = values.size // self.patch + values.shape[0] * values.shape[1]
        batches = np.array_split(values, min(-(-tokens // self._tokens_at_once), len(values)))
        return np.concatenate([self._batch(batch, ahead) for batch in batches])

    @torch.inference_mode()
    def _batch(self, values: np.ndarray, ahead: int) -> np.ndarray:
        patches = torch.as_tensor(values, dtype=torch.float32, device=self._device)
        patches = patches.unflatten(-1, (-1, self.patch))
        seen, future = ~patches.isnan(), ahead // self.patch
        past = patches.shape[2] - future
        times = torch.arange(-past * self.patch, ahead, device=self._device) / self._time_scale
        times = times.view(-1, self.patch).expand_as(patches)
        x = self._embed(torch.cat([times, patches.nan_to_num(), seen], dim=-1))
        separator = self._separator.expand(*x.shape[:2], 1, -1)
        x = torch.cat([x[:, :, :past], separator, x[:, :, past:]], dim=2)

        mask = x.new_zeros(x.shape[:3])
        mask[:, :, :past].masked_fill_(~seen[:, :, :past].any(dim=-1), HIDDEN)
        angles = (torch.arange(x.shape[2])[:, None, None] * self._frequencies).to(self._device)
        turns = torch.polar(torch.ones_like(angles), angles)
        for block in self._blocks[:-1]:
            x = block(x, mask, turns)
        x = self._blocks[-1](x, mask, turns, only_last=future)[:, 0]
        quantiles = self._head(_normed(x, self._epsilon) * self._final_gain)
        return quantiles.unflatten(-1, (-1, self.patch)).mT.flatten(1, 2).cpu().numpy()


class _Residual:
    """The way in and the way out. They are cheap, so they stay in float32."""

    def __init__(self, read: Read, name: str) -> None:
        hidden, output, skip = (f"{name}.{part}_layer" for part in ("hidden", "output", "residual"))
        self._hidden, self._skip = (product(read(f"{n}.weight"), "float32") for n in (hidden, skip))
        self._output = product_after_relu(read(f"{output}.weight"), "float32")
        self._hidden_bias = read(f"{hidden}.bias").clone()
        self._bias = read(f"{output}.bias") + read(f"{skip}.bias")

    def __call__(self, x: Tensor) -> Tensor:
        hidden = self._hidden(x).add_(self._hidden_bias)
        return self._output(hidden).add_(self._skip(x)).add_(self._bias)


class _Block:
    """Each norm's gain is folded into the matrix that follows it."""

    def __init__(self, read: Read, name: str, config: dict[str, Any], precision: str) -> None:
        self._heads, self._epsilon = config["num_heads"], config["layer_norm_epsilon"]
        gains = [read(f"{name}.{layer}.layer_norm.weight") for layer in range(3)]

        q, k, v, out = (read(f"{name}.0.self_attention.{part}.weight") for part in "qkvo")
        # With the two halves of a head interleaved, turning by position is one complex product.
        q, k = (m.unflatten(0, (self._heads, 2, -1)).transpose(1, 2).flatten(0, 2) for m in (q, k))
        self._time_in = product(torch.cat([q, k, v]).mul_(gains[0]), precision)
        self._time_out = product(out, precision)

        q, k, v, out = (read(f"{name}.1.self_attention.{part}.weight") for part in "qkvo")
        self._group_in = product(torch.cat([q, k, v]).mul_(gains[1]), precision)
        self._group_out = product(out, precision)
        self._alone = product((out @ v).mul_(gains[1]), precision)  # one variate attends to itself

        self._up = product(read(f"{name}.2.mlp.wi.weight") * gains[2], precision)
        self._down = product_after_relu(read(f"{name}.2.mlp.wo.weight"), precision)

    def __call__(self, x: Tensor, mask: Tensor, turns: Tensor, only_last: int = 0) -> Tensor:
        """Overwrites `x`. With `only_last`, just the target's last tokens are worked out."""
        times, variates = slice(-only_last, None), slice(1 if only_last else None)
        qkv = self._split(self._time_in(_normed(x, self._epsilon)))
        torch.view_as_complex(qkv[..., :2, :, :].unflatten(-1, (-1, 2))).mul_(turns[:, None])
        x = x[:, :, times].add_(self._time_out(_attended(qkv, mask, times)))

        if x.shape[1] == 1:
            x += self._alone(_normed(x, self._epsilon))
        else:
            qkv = self._split(self._group_in(_normed(x.transpose(1, 2), self._epsilon)))
            mixed = self._group_out(_attended(qkv, mask[:, :, times].mT, variates))
            x = x[:, variates].add_(mixed.transpose(1, 2))
        return x.add_(self._down(self._up(_normed(x, self._epsilon))))

    def _split(self, qkv: Tensor) -> Tensor:
        return qkv.float().unflatten(-1, (3, self._heads, -1))


def _normed(x: Tensor, epsilon: float) -> Tensor:
    power = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_() / x.shape[-1]
    return x * (power + epsilon).rsqrt_()


def _attended(qkv: Tensor, mask: Tensor, queries: slice) -> Tensor:
    """Attention along axis 2 of (A, B, N, 3, heads, size), with an (A, B, N) mask of the keys."""
    q, k, v = qkv.flatten(0, 1).permute(2, 0, 3, 1, 4)
    keys = mask.flatten(0, 1).contiguous()[:, None, None]
    mixed = scaled_dot_product_attention(q[:, :, queries], k, v, keys, scale=1.0)
    return mixed.transpose(1, 2).flatten(2).unflatten(0, qkv.shape[:2])
