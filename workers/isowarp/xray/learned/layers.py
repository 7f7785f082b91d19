"""What the networks are built of. Images are (rows, columns, channels), the order that a CPU convolves fastest.

Weights are drawn by NumPy, since JAX would compile a generator for every layer.
"""

from collections.abc import Sequence
from itertools import pairwise

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator

from isowarp.geometry import Voxels


class Layer(eqx.Module):
    """A convolution, or with a `reach` of one pixel a linear map of any array's last axis."""

    weight: Array | Voxels
    bias: Array | Voxels

    def __init__(self, random: Generator, before: int, after: int, reach: int = 1, gain: float = 1.4) -> None:
        self.weight = random.normal(0, gain / reach / before**0.5, (reach, reach, before, after)).astype(np.float32)
        self.bias = np.zeros(after, np.float32)

    def __call__(self, values: Array) -> Array:
        if len(self.weight) == 1:
            return values @ self.weight[0, 0] + self.bias
        order = ("NHWC", "HWIO", "NHWC")
        spread = lax.conv_general_dilated(values[None], jnp.asarray(self.weight), (1, 1), "SAME", None, None, order)
        return spread[0] + self.bias


class Chain(eqx.Module):
    """Layers with a rectifier between each two."""

    layers: list[Layer]

    def __init__(self, random: Generator, widths: Sequence[int], reach: int = 1, last_gain: float = 1.0) -> None:
        gains = [*[1.4] * (len(widths) - 2), last_gain]
        self.layers = [Layer(random, *pair, reach, gain) for pair, gain in zip(pairwise(widths), gains, strict=True)]

    def __call__(self, values: Array) -> Array:
        for layer in self.layers[:-1]:
            values = jax.nn.relu(layer(values))
        return self.layers[-1](values)


class Encoder(eqx.Module):
    """A residual network. It gives its channels after each halving of the image."""

    stages: list[Chain]
    blocks: list[Chain]

    def __init__(self, random: Generator, channels: int, widths: Sequence[int], blocks: int) -> None:
        first = Chain(random, (4 * channels, widths[0], widths[0]), 3)
        self.stages = [first, *(Chain(random, (4 * before, after)) for before, after in pairwise(widths))]
        # Blocks that start near the identity need no normalisation.
        self.blocks = [Chain(random, [widths[-1]] * 3, 3, 0.5) for _ in range(blocks)]

    def __call__(self, image: Array) -> list[Array]:
        found = [self.stages[0](folded(image))]
        for stage in self.stages[1:]:
            found.append(stage(folded(jax.nn.relu(found[-1]))))
        for block in self.blocks:
            found[-1] += block(found[-1])
        return found


def folded(image: Array, by: int = 2) -> Array:
    """Each square of pixels as the channels of one. Unlike a stride, its gradient is no slower than itself."""
    rows, columns = image.shape[0] // by, image.shape[1] // by
    return image.reshape(rows, by, columns, by, -1).swapaxes(1, 2).reshape(rows, columns, -1)


def unfolded(image: Array, by: int = 2) -> Array:
    rows, columns = image.shape[:2]
    return image.reshape(rows, columns, by, by, -1).swapaxes(1, 2).reshape(rows * by, columns * by, -1)


def unit_length(vectors: Array) -> Array:
    return vectors * lax.rsqrt((vectors**2).sum(-1, keepdims=True) + 1e-4)


def in_cells(places: Array, cell_pixels: int) -> Array:
    return (places + 0.5) / cell_pixels - 0.5


def read_at(image: Array, places: Array, pixels: int) -> Array:
    """All channels at places (column, row) of the window, which is `pixels` wide.

    `kernels.sampling` would gather each channel apart, and its gradient would scatter each apart too.
    """
    side = len(image)
    at = jnp.clip(in_cells(lax.stop_gradient(places), pixels // side), 0, side - 1.001)
    low = jnp.floor(at)
    across, down = (at - low)[..., :1], (at - low)[..., 1:]
    shares = jnp.concatenate([(1 - across) * (1 - down), across * (1 - down), (1 - across) * down, across * down], -1)
    corners = (low[..., 1:] * side + low[..., :1]).astype(jnp.int32) + np.array([0, 1, side, side + 1])
    return (image.reshape(side * side, -1).at[corners].get(mode="clip") * shares[..., None]).sum(-2)


def tents(places: Array, size: int) -> Array:
    """The weights with which each of the places reads a row of `size` cells. Beyond its ends they fade to none."""
    return jnp.maximum(1 - jnp.abs(places[..., None] - np.arange(size, dtype=np.float32)), 0)
