"""How a window is centred and scaled for a network."""

from typing import NamedTuple

import torch
from torch import Tensor


class Scaled(NamedTuple):
    """A batch of history as a network takes it. Its forecast is base + unit * output."""

    x: Tensor  # (B, lookback)
    base: Tensor  # (B, 1 or horizon)
    unit: Tensor  # (B, 1)
    history: Tensor  # (B, context), standardised per series only


def scale_window(history: Tensor, lookback: int, scaler: str, season: int, horizon: int) -> Scaled:
    y = history[:, -lookback:]
    if scaler == "series":
        return Scaled(y, torch.zeros_like(y[:, :1]), torch.ones_like(y[:, :1]), history)
    if scaler == "seasonal" and lookback >= 2 * season:
        change = y[:, season:] - y[:, :-season]
        unit = change.abs().mean(dim=1, keepdim=True) + 1e-3
        shape = scale_window(y, season, "window", season, horizon).x
        base = repeat_cycle(y[:, -season:], horizon)
        return Scaled(torch.cat([change / unit, shape], dim=1), base, unit, history)
    if scaler in ("mean", "last"):
        base = y.mean(dim=1, keepdim=True) if scaler == "mean" else y[:, -1:]
        return Scaled(y - base, base, torch.ones_like(base), history)
    unit = (y - y.mean(dim=1, keepdim=True)).abs_().mean(dim=1, keepdim=True) + 0.02
    return Scaled((y - y[:, -1:]) / unit, y[:, -1:], unit, history)


def repeat_cycle(cycle: Tensor, steps: int) -> Tensor:
    """The last axis, repeated or cut to `steps`."""
    times = -(-steps // cycle.shape[-1])
    return (cycle.tile(times) if times > 1 else cycle)[..., :steps]
