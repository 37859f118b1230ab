"""Time per SVI step at 50 x 50 x 2,160, beside the NumPyro tutorial's formulation in lax.scan.

python -m benchmarks.svi [--loss]
"""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
from numpyro.infer import SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal
from numpyro.infer.reparam import LocScaleReparam

from examples import simulated_trips as trips
from tuner.models import hierarchical
from tuner.models.history import normal_scores


def cell_by_cell(y):
    """The model as the tutorial states it: a scanned level, and a likelihood term per cell."""
    count, _, length = y.shape

    def draw(name, prior, *shape):
        return numpyro.sample(name, prior.expand(shape).to_event())

    drift_scale = draw("drift_scale", dist.LogNormal(-20, 5))
    centring = LocScaleReparam(draw("centring", dist.Uniform(0, 1)))
    with numpyro.handlers.reparam(config={"drift": centring}):
        drift = draw("drift", dist.Normal(0, drift_scale), length, count)
    level = jax.lax.scan(lambda total, step: (total + step,) * 2, jnp.zeros(count), drift)[1].T
    seasonal = draw("by_origin", dist.Normal(0, 5), count, 1, trips.PERIOD)
    seasonal += draw("by_destination", dist.Normal(0, 5), count, trips.PERIOD)
    pair = draw("pair", dist.Normal(0, 1), count, count, 1)
    scale = draw("origin_scale", dist.LogNormal(-5, 5), count, 1, 1)
    scale += draw("destination_scale", dist.LogNormal(-5, 5), count, 1)
    repeated = jnp.tile(seasonal, -(-length // trips.PERIOD))[..., :length]
    numpyro.sample("y", dist.Normal(level + repeated + pair, scale), obs=y)
    return level[:, -1:] + seasonal + pair, scale


def tutorial(y, steps):
    """A function that runs `steps` more steps and returns the posterior-median model."""
    schedule = optax.linear_onecycle_schedule(8000, 0.1, 0.1, 0.7, 2, 4)
    guide, y = AutoNormal(cell_by_cell), jnp.asarray(y, jnp.float32)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule))
    svi = SVI(cell_by_cell, guide, optimiser, Trace_ELBO())
    state = svi.init(jax.random.key(0), y)
    run = jax.jit(lambda s, y: jax.lax.scan(lambda s, _: svi.update(s, y), s, length=steps)[0])

    def advance():
        nonlocal state
        state = jax.block_until_ready(run(state, y))
        return lambda: numpyro.handlers.substitute(
            cell_by_cell, guide.median(svi.get_params(state))
        )(y)

    return advance


def seconds(function):
    function()
    timings = []
    for _ in range(3):
        started = time.perf_counter()
        function()
        timings.append(time.perf_counter() - started)
    return min(timings)


def compare_speed():
    y = trips.simulate().y[..., : trips.TRAINING]
    trainer = hierarchical.trainer(trips.as_panel(y), *trips.settings(8000))
    ours, theirs = seconds(lambda: trainer.advance(300)) / 300, seconds(tutorial(y, 30)) / 30
    print(f"{jax.default_backend()}: ours {1000 * ours:.3f} ms, tutorial {1000 * theirs:.2f} ms")
    print(f"{theirs / ours:.1f}x")


def compare_loss():
    """On 10 x 10, where the tutorial's 8,000 steps take seconds rather than minutes."""
    y = trips.simulate(10).y
    cycle, scale = tutorial(y[..., : trips.TRAINING], 8000)()()
    mean = cycle[..., (trips.TRAINING + np.arange(trips.HORIZON)) % trips.PERIOD]
    quantiles = np.asarray(mean[..., None] + scale[..., None] * normal_scores(trips.LEVELS))
    theirs = trips.crps(y, quantiles.reshape(100, trips.HORIZON, -1))
    print(
        f"CRPS: ours {trips.crps(y, trips.fit_and_forecast(y, 8000)[1]):.4f}, tutorial {theirs:.4f}"
    )


if __name__ == "__main__":
    compare_loss() if "--loss" in sys.argv else compare_speed()
