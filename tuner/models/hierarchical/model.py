"""The NumPyro model, its likelihood from sufficient statistics, and its guide.

The level is a random walk, but its independent drifts are sampled in a cosine basis. The prior is
the same, since the basis is orthonormal, and the posterior becomes almost diagonal: a mean-field
guide then fits it, where in the time basis it would shrink the drift scale towards zero.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from tuner.models.hierarchical.cells import Cells
from tuner.models.hierarchical.start import DRIFT_RANGE, Guess, level_gain

POSITIVE_SITES = ("origin_scale", "destination_scale")


def log_likelihood(cells: Cells, level: Array, seasonal: Array, scale: Array, beta: Array) -> Array:
    """The Gaussian log likelihood of every cell, touching the full data in one product.

    level (D, T), seasonal (D, O, P) with the pair term included, scale (D, O), beta (K,).
    """
    destinations, _, cycles, period = cells.seen.shape
    level = jnp.pad(level, ((0, 0), (0, cycles * period - level.shape[1])))
    means, residuals, squares = jnp.asarray(cells.means), cells.residuals, cells.squares
    if len(beta):
        means -= jnp.tensordot(beta, cells.known_means, 1)
        residuals -= jnp.tensordot(beta, cells.known_residuals, 1)
        squares = (residuals**2).sum(axis=2)
    by_phase = level.reshape(destinations, 1, cycles, period)
    # As a plain sum, XLA gives this a CPU kernel that takes a third of the whole step.
    level_sums = jnp.einsum("docp,c->dop", cells.seen * by_phase, jnp.ones(cycles))
    level_means = level_sums / jnp.maximum(cells.counts, 1)
    squared_error = (
        (cells.counts * (means - seasonal - level_means) ** 2).sum(axis=2)
        + squares
        - 2 * jnp.einsum("dot,dt->do", residuals, level)
        + (cells.seen * (by_phase - level_means[:, :, None]) ** 2).sum(axis=(2, 3))
    )
    normaliser = cells.counts.sum(axis=2) * (jnp.log(scale) + 0.5 * jnp.log(2 * jnp.pi))
    return -(cells.present * (0.5 * squared_error / scale**2 + normaliser)).sum()


def level_of(drift: Array) -> Array:
    """The orthonormal idct of drift * level_gain, by one real FFT: faster than JAX's own."""
    length = drift.shape[1]
    half = length // 2
    scaled = drift * (level_gain(length) * np.sqrt(length / 2))
    mirrored = jnp.pad(scaled[:, length - half :][:, ::-1], ((0, 0), (1, 0)))
    turn = np.exp(0.5j * np.pi * np.arange(half + 1) / length)
    folded = jnp.fft.irfft(jax.lax.complex(scaled[:, : half + 1], -mirrored) * turn, length)
    steps = jnp.stack([folded[:, : length - half], folded[:, half:][:, ::-1]], axis=2)
    return steps.reshape(len(drift), -1)[:, :length]


def model(cells: Cells, guess: Guess, drift_limit: Array, learned: dict) -> None:
    """Sites and their shapes follow `guess`: with one origin, the origin's terms are absent."""

    def sample(site: str, prior: dist.Distribution) -> Array:
        if site not in guess:
            return jnp.zeros(())
        return jnp.asarray(numpyro.sample(site, prior.expand(guess[site][0].shape).to_event()))

    drift_scale = drift_limit * DRIFT_RANGE ** (1 - sample("drift_position", dist.Uniform(0, 1)))
    drift = sample("drift", dist.Normal(0, drift_scale))
    level = level_of(drift)
    seasonal = (
        sample("destination_seasonal", dist.Normal(0, 5))
        + sample("origin_seasonal", dist.Normal(0, 5))
        + sample("pair", dist.Normal(0, 1))
    )
    scale = sum(sample(site, dist.LogNormal(-5, 5)) for site in POSITIVE_SITES)
    beta = sample("effect", dist.Normal(0, 1)) if "effect" in guess else jnp.zeros(0)
    numpyro.factor("cells", log_likelihood(cells, level, seasonal, jnp.asarray(scale), beta))


def posterior(guess: Guess, learned: dict, site: str) -> tuple[Array, Array]:
    """The guide's location and scale for a site, before any transform. Works on NumPy too."""
    (location, scale), (shift, log_factor) = guess[site], learned[site]
    return location + scale * shift, scale * log_factor.__array_namespace__().exp(log_factor)


def drift_factor(guess: Guess, learned: dict, position: Array) -> Array:
    """Learned centring: how far each destination's drift follows the sampled drift scale."""
    guessed = 1 / (1 + jnp.e ** -guess["drift_position"][0])
    centring = 1 / (1 + jnp.e ** -learned["centring"])
    return DRIFT_RANGE ** ((guessed - position) * (1 - centring))


def guide(cells: Cells, guess: Guess, drift_limit: Array, learned: dict) -> None:
    unbounded = dist.Normal(*posterior(guess, learned, "drift_position"))
    bounded = dist.TransformedDistribution(unbounded, dist.transforms.SigmoidTransform())
    position = jnp.asarray(numpyro.sample("drift_position", bounded))
    for site in sorted(guess.keys() - {"drift_position"}):
        location, scale = posterior(guess, learned, site)
        if site == "drift":
            factor = drift_factor(guess, learned, position)
            location, scale = factor * location, factor * scale
        family = dist.LogNormal if site in POSITIVE_SITES else dist.Normal
        numpyro.sample(site, family(location, scale).to_event())
