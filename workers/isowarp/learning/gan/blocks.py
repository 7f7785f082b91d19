"""The layers of both networks, on arrays of (channel, z, y, x). An axis of length one is skipped, which gives 2D.

They are named tuples, which a compiled program takes apart several times faster than Equinox's modules.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.kernels.filtering import resize


class Mix(NamedTuple):
    """A dense layer at each place."""

    weight: Array
    bias: Array

    @classmethod
    def drawn(cls, before: int, after: int, generator: np.random.Generator, gain: float = 1.4) -> Self:
        """Drawn by NumPy, since JAX would compile a generator for every shape."""
        weight = generator.normal(0, gain / before**0.5, (after, before))
        return cls(jax.device_put(weight.astype(np.float32)), jax.device_put(np.zeros(after, np.float32)))

    def __call__(self, values: Array) -> Array:
        mixed = self.weight @ values.reshape(len(values), -1) + self.bias[:, None]
        return mixed.reshape(-1, *values.shape[1:])


class Stencil(NamedTuple):
    """A residual convolution over each place and the neighbours on its faces, as one matrix product.

    On a CPU, XLA's own 3D convolution and its gradients take many times as long.
    """

    mix: Mix

    @classmethod
    def drawn(cls, width: int, dimensions: int, generator: np.random.Generator) -> Self:
        return cls(Mix.drawn((1 + 2 * dimensions) * width, width, generator, gain=0.8))

    def __call__(self, values: Array) -> Array:
        values = lax.optimization_barrier(values)
        axes = [axis for axis in (1, 2, 3) if values.shape[axis] > 1]
        taps = [values, *(_shifted(values, axis, step) for axis in axes for step in (1, -1))]
        return values + activated(self.mix(jnp.concatenate(taps)))


def _shifted(values: Array, axis: int, step: int) -> Array:
    """With zeros beyond the edge, so that the gradient is one more shift."""
    return lax.pad(values, np.float32(0), [(step, -step, 0) if a == axis else (0, 0, 0) for a in range(4)])


def activated(values: Array) -> Array:
    return jnp.maximum(values, 0.1 * values)


def halved(shape: Sequence[int]) -> tuple[int, ...]:
    """No axis shrinks to one place, where the stencil would lose it."""
    return tuple(max(size // 2, min(size, 2)) for size in shape)


class Floor(NamedTuple):
    """One resolution of a network, which it reaches by averaging the one above."""

    entry: Mix
    stencils: list[Stencil]

    @classmethod
    def drawn(cls, before: int, width: int, depth: int, dimensions: int, generator: np.random.Generator) -> Self:
        stencils = [Stencil.drawn(width, dimensions, generator) for _ in range(depth)]
        return cls(Mix.drawn(before, width, generator), stencils)

    def __call__(self, above: Array) -> Array:
        values = activated(self.entry(resize(above, halved(above.shape[1:]))))
        for stencil in self.stencils:
            values = stencil(values)
        return values
