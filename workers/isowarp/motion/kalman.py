"""Exact inference in a linear Gaussian state-space model, with missing observations.

    z[t] = A[t] z[t−1] + N(0, Q[t])        x[t] = C z[t] + d + N(0, R)

Covariances are updated in Joseph's form, which keeps them positive in float32.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve
from jaxtyping import Bool, Float

Function = TypeVar("Function", bound=Callable[..., object])


def full_precision(function: Function) -> Function:
    """A GPU would otherwise multiply with ten bits of mantissa, and covariances would lose their sign."""
    return cast(Function, jax.default_matmul_precision("highest")(function))


class Gaussian(NamedTuple):
    mean: Array
    covariance: Array


class Transition(NamedTuple):
    matrix: Float[Array, "*time state state"]
    """A"""
    noise: Float[Array, "*time state state"]
    """Q"""


class Emission(NamedTuple):
    matrix: Float[Array, "latent state"]
    """C"""
    offset: Float[Array, " latent"]
    """d"""
    noise: Float[Array, "latent latent"]
    """R"""


class Filtered(NamedTuple):
    state: Gaussian
    log_likelihood: Array
    """Of the observation, given all earlier ones; 0 where it is missing."""
    surprise: Array
    """The squared Mahalanobis distance of the observation from its prediction, for each of its numbers."""


def _through(belief: Gaussian, matrix: Array, noise: Array) -> Gaussian:
    covariance = matrix @ belief.covariance @ matrix.T + noise
    return Gaussian(matrix @ belief.mean, (covariance + covariance.T) / 2)


@full_precision
def predict(state: Gaussian, transition: Transition) -> Gaussian:
    return _through(state, *transition)


@full_precision
def emit(state: Gaussian, emission: Emission) -> Gaussian:
    """The distribution of the observation."""
    mean, covariance = _through(state, emission.matrix, emission.noise)
    return Gaussian(mean + emission.offset, covariance)


@full_precision
def correct(state: Gaussian, emission: Emission, observed: Array, seen: Array) -> Filtered:
    """Condition on one observation. Where `seen` is false its values are ignored, and may be NaN."""
    expected = emit(state, emission)
    innovation = jnp.where(seen, observed - expected.mean, 0)
    root = jnp.linalg.cholesky(expected.covariance, symmetrize_input=False)
    solved = cho_solve((root, True), jnp.column_stack([emission.matrix @ state.covariance, innovation]))
    gain, distance = seen * solved[:, :-1].T, innovation @ solved[:, -1]
    kept = jnp.eye(len(state.mean)) - gain @ emission.matrix
    covariance = _through(state, kept, gain @ emission.noise @ gain.T).covariance
    log_likelihood = -(distance + len(innovation) * jnp.log(2 * jnp.pi)) / 2 - jnp.log(jnp.diag(root)).sum()
    return Filtered(Gaussian(state.mean + gain @ innovation, covariance), seen * log_likelihood, distance / len(root))


def run_filter(
    before: Gaussian,
    transitions: Transition,
    emission: Emission,
    observed: Float[Array, "time latent"],
    seen: Bool[Array, " time"],
) -> Filtered:
    """p(z[t] | x[..t]) at every step. `before` is the state ahead of the first transition."""

    def step(state: Gaussian, row: tuple[Transition, Array, Array]) -> tuple[Gaussian, Filtered]:
        filtered = correct(predict(state, row[0]), emission, row[1], row[2])
        return filtered.state, filtered

    return lax.scan(step, before, (transitions, observed, seen))[1]


@full_precision
def run_smoother(filtered: Gaussian, transitions: Transition) -> Gaussian:
    """p(z[t] | all x) at every step, by Rauch, Tung and Striebel's backward pass."""

    def step(later: Gaussian, row: tuple[Gaussian, Transition]) -> tuple[Gaussian, Gaussian]:
        state, transition = row
        ahead = predict(state, transition)
        gain = jnp.linalg.solve(ahead.covariance, transition.matrix @ state.covariance).T
        kept = jnp.eye(len(gain)) - gain @ transition.matrix
        covariance = _through(state, kept, gain @ (transition.noise + later.covariance) @ gain.T).covariance
        smoothed = Gaussian(state.mean + gain @ (later.mean - ahead.mean), covariance)
        return smoothed, smoothed

    last = Gaussian(filtered.mean[-1], filtered.covariance[-1])
    rows = (
        Gaussian(filtered.mean[:-1], filtered.covariance[:-1]),
        Transition(transitions.matrix[1:], transitions.noise[1:]),
    )
    earlier = lax.scan(step, last, rows, reverse=True)[1]
    return Gaussian(*(jnp.concatenate([most, final[None]]) for most, final in zip(earlier, last, strict=True)))
