"""Stochastic variational inference with a clipped one-cycle Adam, compiled once per shape."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import optax
from numpyro.infer import Trace_ELBO
from scipy.fft import idct

from tuner.family import Params, Setup
from tuner.models import calendar
from tuner.models.hierarchical.cells import Cells, place, standardisation, summarise, transform
from tuner.models.hierarchical.model import drift_factor, guide, model, posterior
from tuner.models.hierarchical.start import DRIFT_RANGE, Guess, first_guess, level_gain
from tuner.models.history import covariate_moments, standard_covariates
from tuner.panel import Arrays, Panel

MAX_SHAPES = 16  # every compiled shape holds memory mappings that only clear_caches frees
_CYCLE = 1000
_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())
_ONE_CYCLE = optax.linear_onecycle_schedule(_CYCLE, 1.0, 0.1, 0.7, 2, 20)
_compiled_shapes: set[tuple] = set()


@jax.jit
def _run(state: Any, cells: Cells, guess: Guess, settings: dict, first: int, stop: int) -> Any:
    """Steps first..stop-1. Every hyperparameter is traced, so only a new shape compiles."""
    key = jax.random.key(settings["seed"])

    def step(number: jax.Array, carry: Any) -> Any:
        (learned, moments), total = carry

        def loss(learned: dict) -> jax.Array:
            arguments = (cells, guess, settings["drift_limit"], learned)
            with numpyro.validation_enabled(False):
                value = Trace_ELBO().loss(
                    jax.random.fold_in(key, number), {}, model, guide, *arguments
                )
            return jnp.asarray(value)

        value, gradient = jax.value_and_grad(loss)(learned)
        direction, moments = _OPTIMISER.update(gradient, moments)
        rate = settings["learning_rate"] * _ONE_CYCLE(_CYCLE * number / settings["steps"])
        return (jax.tree.map(lambda p, d: p - rate * d, learned, direction), moments), total + value

    return jax.lax.fori_loop(first, stop, step, (state, 0.0))


class HierarchicalTrainer:
    def __init__(self, panel: Panel, params: Params, setup: Setup, state: Arrays | None) -> None:
        self.params = params
        holidays = calendar.learn(panel, setup, ["holidays"])
        panel = calendar.with_calendar(panel, setup, holidays)
        self.panel = panel = panel.between(max(panel.length - params["history"], 0), panel.length)
        values = transform(panel.y, params["transform"])
        self.stats = covariate_moments(panel) | holidays
        self.stats["standardisation"] = standardisation(values, params["transform"])
        centre, spread = self.stats["standardisation"][..., None]
        z = (values - centre) / np.where(spread > 0, spread, 1)
        known = standard_covariates(panel, "known", self.stats)[:, : panel.length]
        self.destination, self.origin = place(panel)
        cells = summarise(z, known, self.destination, self.origin, params["period"])
        self.observations = max(int((~np.isnan(z)).sum()), 1)
        self.guess = first_guess(cells, panel.length, params["drift_limit"])
        self.settings = {
            name: np.float32(params[name]) for name in ("drift_limit", "learning_rate", "steps")
        } | {"seed": np.uint32(setup.seed)}

        learned = {**self.guess, "centring": np.zeros((len(cells.present), 1), np.float32)}
        shapes, structure = jax.tree.flatten(
            jax.eval_shape(lambda learned: (learned, _OPTIMISER.init(learned)), learned)
        )
        leaves = [
            state[str(position)] if state else np.zeros(leaf.shape, leaf.dtype)
            for position, leaf in enumerate(shapes)
        ]
        self.done = int(state["done"]) if state else 0
        self.learning, self.inputs = jax.device_put(
            (jax.tree.unflatten(structure, leaves), (cells, self.guess))
        )
        _compiled_shapes.add((panel.length, *(part.shape for part in cells)))
        if len(_compiled_shapes) > MAX_SHAPES:
            _compiled_shapes.clear()
            jax.clear_caches()

    def advance(self, steps: int) -> float:
        first, self.done = self.done, self.done + steps
        self.learning, total = _run(self.learning, *self.inputs, self.settings, first, self.done)
        return float(total) / max(steps, 1) / self.observations

    def state(self) -> Arrays:
        leaves = jax.tree.leaves(self.learning)
        return {str(n): np.array(leaf) for n, leaf in enumerate(leaves)} | {
            "done": np.array(self.done)
        }

    def weights(self) -> Arrays:
        """Posterior means and variances, per series."""
        learned = jax.tree.map(np.array, self.learning[0])
        sites: dict[str, Any] = {site: posterior(self.guess, learned, site) for site in self.guess}
        absent = (np.zeros(()), np.zeros(()))
        terms = [sites.get(s, absent) for s in ("destination_seasonal", "origin_seasonal", "pair")]
        scale = sum(
            np.exp(sites[s][0]) for s in ("destination_scale", "origin_scale") if s in sites
        )

        position = 1 / (1 + np.exp(-sites["drift_position"][0]))
        length = self.panel.length
        gain = np.asarray(drift_factor(self.guess, learned, position)) * level_gain(length)
        last_step = np.sqrt(2 / length) * np.cos(np.pi * np.arange(length) * (1 - 0.5 / length))
        level = idct(sites["drift"][0] * gain, norm="ortho")[:, -1]
        level_variance = ((sites["drift"][1] * gain * last_step) ** 2).sum(axis=1)

        pair = (self.destination, self.origin)
        return self.stats | {
            "seasonal": np.asarray(sum(mean for mean, _ in terms))[pair],
            "seasonal_variance": np.asarray(sum(spread**2 for _, spread in terms))[pair],
            "scale": np.asarray(scale)[pair],
            "level": level[self.destination],
            "level_variance": level_variance[self.destination],
            "drift_scale": np.array(self.params["drift_limit"] * DRIFT_RANGE ** (1 - position)),
            "effect": sites["effect"][0] if "effect" in sites else np.zeros(0),
            "fitted": ~np.isnan(self.panel.y).all(axis=1),
            "span": np.array([self.panel.start, self.panel.start + length]),
        }
