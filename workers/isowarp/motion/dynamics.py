"""The state-space prior, in continuous time, so that frames may come at any moment.

The state follows dz = F z dt + L dw with F = S − Sᵀ − ½ L Lᵀ. Every stable linear system can be written so, in the
coordinates where its long-run covariance is the identity, and no value of S or L is unstable. A step of any length
is then exactly A = exp(F dt) and Q = I − A Aᵀ. Time is counted in radians of the patient's usual cycle.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jaxtyping import Bool, Float

from isowarp.kernels.device import compiled
from isowarp.motion.kalman import (
    Emission,
    Filtered,
    Gaussian,
    Transition,
    correct,
    emit,
    full_precision,
    predict,
    run_filter,
    run_smoother,
)

SURPRISING = 30.0
"""The `Filtered.surprise` beyond which the past is no guide: 1 is usual, and a deep breath reaches about 10."""

_LONGEST_STEP = 200.0
_SQUARINGS = 9
_TAYLOR_TERMS = 7
_LEAST_NOISE = 0.01
_OWN_PULL, _CROSS_PULL = 30.0, 200.0
"""Precisions that hold parameters near their start. A few breaths show each latent's rhythm, but hardly how it drives
the others."""
_ADAM = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(3.0), optax.scale_by_adam(b2=0.99))


class Dynamics(NamedTuple):
    spin: Float[Array, "state state"]
    """S"""
    shake: Float[Array, "state state"]
    """L"""
    loading: Float[Array, "latent state"]
    offset: Float[Array, " latent"]
    noise_root: Float[Array, "latent latent"]

    @classmethod
    def oscillators(cls, latents: int) -> "Dynamics":
        """For each latent, of about unit variance: a damped swing once a cycle, and a slow drift."""

        def blocks(block: list[list[float]]) -> Array:
            return jnp.asarray(np.kron(np.eye(latents), block).astype(np.float32))

        return cls(
            blocks([[0, 1, 0], [0, 0, 0], [0, 0, 0]]),
            blocks([[0.05, 0, 0], [0, 1, 0], [0, 0, 0.2]]),
            blocks([[0.9, 0, 0.5]]),
            jnp.asarray(np.zeros(latents, np.float32)),
            blocks([[0.1]]),
        )

    @full_precision
    def emission(self) -> Emission:
        noise = self.noise_root @ self.noise_root.T + _LEAST_NOISE**2 * jnp.eye(len(self.offset))
        return Emission(self.loading, self.offset, noise)

    @full_precision
    def transitions(self, steps: Float[Array, " time"]) -> Transition:
        """Scaling and squaring on A − I, which keeps the digits of Q that I − A Aᵀ would lose in a short step."""
        rate = self.spin - self.spin.T - self.shake @ self.shake.T / 2
        powers = [rate]
        for _ in range(_TAYLOR_TERMS - 1):
            powers.append(powers[-1] @ rate)
        short = jnp.minimum(steps, _LONGEST_STEP) / 2**_SQUARINGS
        terms = jnp.stack([short**k / math.factorial(k) for k in range(1, _TAYLOR_TERMS + 1)], 1)
        change = jnp.tensordot(terms, jnp.stack(powers), 1)
        change = lax.fori_loop(0, _SQUARINGS, lambda _, e: 2 * e + e @ e, change)
        return Transition(change + jnp.eye(len(rate)), -(change + change.mT + change @ change.mT))

    def at_large(self) -> Gaussian:
        """The state when nothing has been seen."""
        return Gaussian(jnp.zeros(len(self.spin)), jnp.eye(len(self.spin)))


class Window(NamedTuple):
    """A run of frames. Padding has no step and is not seen."""

    steps: Float[Array, " time"]
    """Since the frame before."""
    latents: Float[Array, "time latent"]
    seen: Bool[Array, " time"]
    jolts: Float[Array, " time"]
    """The variance that was added to every state because the frame was surprising."""


def _jolted(transitions: Transition, jolts: Array) -> Transition:
    identity = jnp.eye(transitions.noise.shape[-1])
    return transitions._replace(noise=transitions.noise + jolts[..., None, None] * identity)


def log_likelihood(dynamics: Dynamics, before: Gaussian, window: Window) -> Array:
    """The exact log p(x) of the window. Surprising frames are conditioned on, and not scored."""
    transitions = _jolted(dynamics.transitions(window.steps), window.jolts)
    filtered = run_filter(before, transitions, dynamics.emission(), window.latents, window.seen)
    return jnp.where(window.jolts > 0, 0, filtered.log_likelihood).sum()


class Learner(NamedTuple):
    dynamics: Dynamics
    start: Dynamics
    moments: optax.OptState

    @classmethod
    def at(cls, dynamics: Dynamics) -> "Learner":
        return cls(dynamics, dynamics, _moments(dynamics))


_moments = compiled(lambda dynamics: _ADAM.init(dynamics))


def _pull(shape: tuple[int, ...], latents: int) -> Array:
    owners = np.indices(shape) * latents // np.reshape(shape, (-1, *[1] * len(shape)))
    return jnp.where(owners[0] == owners[-1], _OWN_PULL, _CROSS_PULL)


@compiled
def improve(learner: Learner, before: Gaussian, window: Window, rate: float) -> Learner:
    """One step of Adam up the window's likelihood."""

    def loss(dynamics: Dynamics) -> Array:
        pairs = zip(dynamics, learner.start, strict=True)
        drift = sum((_pull(now.shape, len(dynamics.offset)) * (now - then) ** 2).sum() for now, then in pairs)
        return (drift / 2 - log_likelihood(dynamics, before, window)) / len(window.steps)

    direction, moments = _ADAM.update(jax.grad(loss)(learner.dynamics), learner.moments)
    dynamics = jax.tree.map(lambda value, change: value - rate * change, learner.dynamics, direction)
    return Learner(dynamics, learner.start, moments)


@compiled
def advance(dynamics: Dynamics, state: Gaussian, step: Any, latent: Any) -> tuple[Filtered, Array]:
    """Take in one frame, and say how much it jolted the state.

    A surprising frame widens the state enough to hold it, so the filter follows a cough or a shift at once.
    """
    transition, emission = jax.tree.map(lambda a: a[0], dynamics.transitions(step[None])), dynamics.emission()
    ahead, seen = predict(state, transition), jnp.array(True)
    usual = correct(ahead, emission, latent, seen)
    missed = latent - emit(ahead, emission).mean
    jolt = jnp.where(usual.surprise > SURPRISING, (missed**2).max(), 0)
    widened = correct(predict(state, _jolted(transition, jolt)), emission, latent, seen)
    return usual._replace(state=widened.state), jolt


@compiled
def look_ahead(dynamics: Dynamics, state: Gaussian, step: Any) -> Gaussian:
    """The latent's distribution one step on."""
    transition = jax.tree.map(lambda a: a[0], dynamics.transitions(step[None]))
    return emit(predict(state, transition), dynamics.emission())


@compiled
def look_back(dynamics: Dynamics, window: Window) -> Gaussian:
    """The latent's distribution at every frame of the window, given all that were seen."""
    transitions, emission = _jolted(dynamics.transitions(window.steps), window.jolts), dynamics.emission()
    filtered = run_filter(dynamics.at_large(), transitions, emission, window.latents, window.seen)
    return jax.vmap(emit, (0, None))(run_smoother(filtered.state, transitions), emission)
