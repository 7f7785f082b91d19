"""LDDMM's operator L, its inverse K, and the two ways from a velocity to a deformation.

Velocities lie on nodes like any field, in mm per unit of time. With a Python integer for the number of steps, every
function here can be differentiated in reverse.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray
from scipy.fft import idct

from isowarp.kernels.differences import gradient
from isowarp.kernels.filtering import separable
from isowarp.kernels.sampling import displaced_indices, sample
from isowarp.registration.equations import Field
from isowarp.registration.fields import compose

SQUARINGS = 6

_RUNGE_KUTTA = np.array([(0, 1 / 6), (1 / 2, 1 / 3), (1 / 2, 1 / 3), (1, 1 / 6)], np.float32)
"""For each stage of the classical method, how far it looks ahead and its share of the step."""


def cosines(nodes: Sequence[int]) -> list[NDArray[np.float32]]:
    """The orthonormal basis in which L is diagonal. Unlike Fourier's, it does not join opposite faces of a scan."""
    return [idct(np.eye(size, dtype=np.float32), norm="ortho", axis=0).astype(np.float32) for size in nodes]


class Metric(NamedTuple):
    """L = (1 − a²∇²)ˢ on a grid of nodes."""

    spacing_mm: Array
    width_mm: Array | float
    """a"""
    power: float = 2.0
    """s"""

    def spectrum(self, nodes: Sequence[int]) -> Array:
        """L's eigenvalue for each of the `cosines`."""
        z, y, x = (
            (2 * np.sin(np.pi * np.arange(n, dtype=np.float32) / (2 * n)) / self.spacing_mm[a]) ** 2
            for a, n in enumerate(nodes)
        )
        return jnp.asarray((1 + self.width_mm**2 * (z[:, None, None] + y[:, None] + x)) ** self.power)

    def momentum(self, velocity: Field) -> Field:
        """L v"""
        return scale_cosines(velocity, self.spectrum(velocity.shape[1:]))

    def velocity(self, momentum: Field) -> Field:
        """K m"""
        return scale_cosines(momentum, 1 / self.spectrum(momentum.shape[1:]))


def scale_cosines(field: Field, factors: Array) -> Field:
    """Any operator that is diagonal in the `cosines`."""
    basis = cosines(field.shape[1:])
    return separable(separable(field, [matrix.T for matrix in basis]) * factors, basis)


def exponential(velocity: Field, spacing_mm: Array) -> Field:
    """The displacement after unit time in a stationary velocity, by scaling and squaring. -v gives the inverse."""
    field: Field = lax.fori_loop(0, SQUARINGS, lambda _, u: compose(u, u, spacing_mm), velocity / 2**SQUARINGS)
    return field


def along_paths(values: Array, velocity: Field, spacing_mm: Array) -> Array:
    """At each node, the mean of `values` over the nodes whose paths in a stationary velocity pass through it."""

    def double(_: Array, state: tuple[Array, Field]) -> tuple[Array, Field]:
        mean, back = state
        return (mean + sample(mean, displaced_indices(back, spacing_mm))) / 2, compose(back, back, spacing_mm)

    mean: Array = lax.fori_loop(0, 3, double, (values, -velocity / 8))[0]
    return mean


def shoot(velocity: Field, metric: Metric, steps: Array | int) -> tuple[Field, Field]:
    """The displacement after unit time along the geodesic that starts with this velocity, and the velocity then.

    EPDiff is dm/dt = −[(Dv)ᵀm + (Dm)v + m div v]. Here that is the exact transpose of the discrete Lie bracket, and
    since [v, v] = 0, only the time steps keep the energy ⟨m, v⟩ from being constant.
    """
    spacing_mm = metric.spacing_mm

    def rates(state: Array) -> Array:
        momentum, field = state
        v = lax.optimization_barrier(metric.velocity(momentum))

        def bracket(w: Field) -> Field:
            terms = [
                dw * v[a] - dv * w[a]
                for a, (dv, dw) in enumerate(zip(gradient(v, spacing_mm), gradient(w, spacing_mm), strict=True))
            ]
            total: Field = terms[0] + terms[1] + terms[2]
            return total

        return jnp.stack([jax.vjp(bracket, v)[1](momentum)[0], sample(v, displaced_indices(field, spacing_mm))])

    def step(_: Array, state: Array) -> Array:
        def stage(carried: tuple[Array, Array], row: Array) -> tuple[tuple[Array, Array], None]:
            rate, total = carried
            rate = lax.optimization_barrier(rates(lax.optimization_barrier(state + row[0] / steps * rate)))
            return (rate, total + row[1] / steps * rate), None

        return lax.scan(stage, (jnp.zeros_like(state), state), jnp.asarray(_RUNGE_KUTTA))[0][1]

    momentum, field = lax.fori_loop(0, steps, step, jnp.stack([metric.momentum(velocity), jnp.zeros_like(velocity)]))
    return field, metric.velocity(momentum)


def stable_steps(velocity: Field, spacing_mm: Array) -> Array:
    """Enough steps for `shoot` that nothing crosses much more than one node in each."""
    crossed = (jnp.abs(velocity) / spacing_mm[:, None, None, None]).sum(0).max()
    return jnp.clip(jnp.ceil(crossed / 1.5), 2, 64).astype(jnp.int32)


def flow(velocity: Field, metric: Metric, *, stationary: bool) -> Field:
    """The displacement that a stationary velocity, or the initial velocity of a geodesic, leads to."""
    if stationary:
        return exponential(velocity, metric.spacing_mm)
    return shoot(velocity, metric, stable_steps(velocity, metric.spacing_mm))[0]
