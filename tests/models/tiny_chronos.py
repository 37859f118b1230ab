"""A small random network in the published layout, and panels to try it on."""

import json

import numpy as np
from safetensors.numpy import save_file

from tuner.family import Setup
from tuner.models import chronos
from tuner.panel import Panel

LEVELS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
WIDTH, HIDDEN, LAYERS, PATCH = 64, 96, 3, 16
REACH = 2 * PATCH
PLAIN = {
    "context": 128,
    "known": True,
    "past": True,
    "holidays": False,
    "last_year": False,
    "transform": "none",
}
CONFIG = {
    "architectures": ["Chronos2Model"],
    "model_type": "t5",
    "chronos_config": {
        "context_length": 256,
        "input_patch_size": PATCH,
        "input_patch_stride": PATCH,
        "output_patch_size": PATCH,
        "max_output_patches": REACH // PATCH,
        "quantiles": LEVELS,
        "time_encoding_scale": 256,
        "use_arcsinh": True,
        "use_reg_token": True,
    },
    "d_model": WIDTH,
    "d_ff": HIDDEN,
    "d_kv": 16,
    "num_heads": 4,
    "num_layers": LAYERS,
    "feed_forward_proj": "relu",
    "layer_norm_epsilon": 1e-6,
    "reg_token_id": 1,
    "rope_theta": 10000.0,
}


def write_network(folder):
    shapes = {"shared.weight": (2, WIDTH), "encoder.final_layer_norm.weight": (WIDTH,)}
    for name, (a, b) in {"input": (3 * PATCH, WIDTH), "output": (WIDTH, PATCH * 7)}.items():
        parts = {"hidden": (HIDDEN, a), "output": (b, HIDDEN), "residual": (b, a)}
        for part, shape in parts.items():
            layer = f"{name}_patch_embedding.{part}_layer"
            shapes |= {f"{layer}.weight": shape, f"{layer}.bias": shape[:1]}
    for block in (f"encoder.block.{n}.layer" for n in range(LAYERS)):
        shapes |= {f"{block}.{n}.layer_norm.weight": (WIDTH,) for n in range(3)}
        for n in range(2):
            shapes |= {f"{block}.{n}.self_attention.{p}.weight": (WIDTH, WIDTH) for p in "qkvo"}
        shapes[f"{block}.2.mlp.wi.weight"] = (HIDDEN, WIDTH)
        shapes[f"{block}.2.mlp.wo.weight"] = (WIDTH, HIDDEN)
    rng = np.random.default_rng(0)
    tensors = {
        name: 0.5 * ("norm" in name) + rng.normal(size=shape) * 0.7 / shape[-1] ** 0.5
        for name, shape in shapes.items()
    }
    save_file({k: v.astype(np.float32) for k, v in tensors.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))
    return folder


def panel_of(y, known=None, past=None, reach=0):
    count, length = y.shape
    known = np.zeros((count, length + reach, 0)) if known is None else known
    return Panel(
        y=y,
        known=known.astype(np.float32),
        past=np.zeros((count, length, 0), np.float32) if past is None else past.astype(np.float32),
        static=np.zeros((count, 0)),
        calendar=np.zeros((known.shape[1], 0), int),
        calendar_sizes=np.zeros(0, int),
        series=np.arange(count),
        groups=np.zeros((count, 0), int),
    )


def waves(count=3, length=100, horizon=20, known=0, past=0):
    """Weekly waves with gaps; the second series starts late."""
    rng, steps = np.random.default_rng(1), length + horizon
    x = rng.normal(size=(count, steps, known + past))
    y = 20 + 4 * np.sin(2 * np.pi * np.arange(steps) / 7) + x.sum(axis=2)
    y = (y + rng.normal(size=y.shape))[:, :length]
    y[0, 30:66], y[1, :45], x[1, :45], x[0, 10:66, :1] = np.nan, np.nan, np.nan, np.nan
    return panel_of(y, x[..., :known], x[:, :length, known:])


def forecast(panel, levels=LEVELS, metric="mase", device="cpu", year=0, **params):
    setup = Setup(panel.reach, 7, levels, metric, device=device, year=year)
    weights = chronos.trainer(panel, PLAIN | params, setup).weights()
    rows = np.arange(len(panel.y))
    forecaster = chronos.forecaster(weights, PLAIN | params, setup)
    return forecaster.predict(panel, rows, np.full(len(rows), panel.length))


def use_only(folder, monkeypatch):
    """Until the test ends."""
    monkeypatch.setitem(vars(chronos.WEIGHTS), "_used", [folder] if folder else [])
