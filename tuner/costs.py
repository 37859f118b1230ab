"""Rough seconds that one fit takes on one core, from its configuration alone.

Only the ratios need to be right: under a time limit the scheduler rescales them by what it sees.
"""

from dataclasses import dataclass
from typing import Any

FLOPS = 1.2e11
WARM_UP_SECONDS = {"hierarchical": 10.0}  # to import JAX and compile a shape not seen before


@dataclass(frozen=True)
class DataSize:
    series: int
    length: int
    horizon: int
    covariates: int
    forecasts: int  # scored per fold


def estimate(model: str, params: dict[str, Any], size: DataSize, steps: int) -> float:
    """Seconds to set up, train for `steps` and score one fold."""
    fixed = 0.02 + 4e-8 * size.series * size.length * (1 + size.covariates)
    fixed += 4e-7 * size.forecasts * size.horizon
    if model == "hierarchical":
        cells = size.series * min(params["history"], size.length)
        return 0.3 + fixed + 1e-6 * cells + steps * (2e-4 + 2e-8 * cells)
    if model not in ("mlp", "informer"):
        return fixed + 0.05 + steps * 1e-3

    lookback, width, layers = params["lookback"], params["width"], params["layers"]
    passes = 1
    if model == "mlp":
        outputs = 1 if params["strategy"] == "recursive" else size.horizon
        inputs = lookback + 2 * size.covariates * size.horizon
        weights = width * (inputs + (layers - 1) * width + 3 * outputs) + lookback * outputs
        overhead = 3.5e-4 + 2e-9 * weights + 1e-7 * size.series * params["embed_ids"]
        window = 3 * weights / FLOPS + 3e-9 * (inputs + layers * width + 3 * outputs)
        if params["periods"]:
            overhead += 1.5e-4
            window += 1.5e-9 * params["period"] * params["periods"] + 1e-8 * outputs
        passes = 1 if outputs == size.horizon else 32 * size.horizon
    else:
        encoded = lookback * (2 - 0.5 ** (layers - 1) if params["distil"] else layers)
        tokens = encoded + 0.5 * lookback * (1 + params["decoder_share"]) + 2 * size.horizon
        attention = 6e-9 * params["heads"] * params["factor"] * 5
        overhead = 1.5e-3 + 8e-4 * layers
        window = tokens * (15 * width**2 / FLOPS + 8e-9 * (width + params["feed_forward"]))
        window += tokens * attention
    training = steps * (overhead + params["batch_size"] * window)
    return fixed + training + 0.6 * window * passes * size.forecasts
