"""Gunnarsson et al.'s networks: a variational encoder of a frame given a reference, and a decoder to a velocity.

Images are (channel, row, column), square, and scaled to about 0 to 1. Velocities are in pixels of those images.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from isowarp.kernels.filtering import resize, smooth
from isowarp.motion.dynamics import Dynamics
from isowarp.motion.kalman import Gaussian
from isowarp.registration.diffeomorphisms import exponential
from isowarp.registration.equations import Field


@dataclass(frozen=True)
class Size:
    pixels: int
    widths: tuple[int, int, int, int]
    depth: int
    """Convolutions in a block."""
    latents: int
    clips: int
    frames: int
    """A batch holds so many clips of so many frames."""


SIZES = {"small": Size(64, (8, 16, 16, 16), 1, 8, 2, 6), "full": Size(128, (32, 32, 32, 16), 3, 16, 4, 35)}


class Block(eqx.Module):
    layers: list[eqx.nn.Conv2d]

    def __init__(self, before: int, width: int, depth: int, stride: int, key: Array) -> None:
        keys, strides = jax.random.split(key, depth), [*[1] * (depth - 1), stride]
        self.layers = [
            eqx.nn.Conv2d(width if k else before, width, 3, strides[k], 1, key=keys[k]) for k in range(depth)
        ]

    def __call__(self, image: Array) -> Array:
        for layer in self.layers:
            # The gain keeps the signal's variance through the layers, in place of batch normalisation.
            image = jax.nn.elu(2 * layer(image))
        return image


def _descent(channels: int, size: Size, key: Array) -> list[Block]:
    pairs = zip(pairwise((channels, *size.widths)), jax.random.split(key, 4), strict=True)
    return [Block(before, width, size.depth, 2, key) for (before, width), key in pairs]


def _descend(blocks: list[Block], image: Array) -> list[Array]:
    return [image := block(image) for block in blocks]


class Network(eqx.Module):
    encoder: list[Block]
    to_latent: eqx.nn.Linear
    context: list[Block]
    """Sees the reference alone, and tells the decoder where things are."""
    from_latent: eqx.nn.Linear
    gates: list[eqx.nn.Conv2d]
    decoder: list[Block]
    head: eqx.nn.Conv2d
    dynamics: Dynamics

    def __init__(self, size: Size, key: Array) -> None:
        keys, latents, widths = iter(jax.random.split(key, 13)), size.latents, size.widths
        deepest = widths[-1] * (size.pixels // 16) ** 2
        self.encoder, self.context = _descent(2, size, next(keys)), _descent(1, size, next(keys))
        self.to_latent = eqx.nn.Linear(deepest, latents + latents**2, key=next(keys))
        self.from_latent = eqx.nn.Linear(latents, deepest, key=next(keys))
        rising = list(pairwise((widths[-1], *widths[::-1])))
        self.gates = [eqx.nn.Conv2d(before, width, 1, key=next(keys)) for before, width in rising]
        self.decoder = [Block(before + width, width, size.depth, 1, next(keys)) for before, width in rising]
        self.head = eqx.nn.Conv2d(widths[0], 2, 3, 1, 1, key=next(keys))
        self.dynamics = Dynamics.oscillators(latents)

    def encode(self, reference: Array, frame: Array) -> Gaussian:
        """q(x | frame, reference). Its `covariance` holds the Cholesky factor."""
        latents = len(self.dynamics.offset)
        numbers = self.to_latent(
            _descend(self.encoder, jnp.concatenate([reference, 4 * (frame - reference)]))[-1].ravel()
        )
        raw = numbers[latents:].reshape(latents, latents) / 10
        return Gaussian(numbers[:latents], jnp.tril(raw, -1) / 10 + jnp.diag(jnp.exp(jnp.diag(raw) - 3)))

    def skips(self, reference: Array) -> list[Array]:
        return _descend(self.context, reference)[::-1]

    def velocity(self, latent: Array, skips: list[Array]) -> Field:
        """On nodes half as many as the pixels, as a field of one slice."""
        image = self.from_latent(latent).reshape(skips[0].shape)
        for gate, block, skip in zip(self.gates, self.decoder, skips, strict=True):
            image = resize(image, (len(image), *skip.shape[1:]))
            image = block(jnp.concatenate([image, skip * jax.nn.sigmoid(gate(image))]))
        return jnp.pad(smooth(2 * self.head(image)[:, None], (0, 1, 1)), [(1, 0), (0, 0), (0, 0), (0, 0)])


def skeleton(size: Size) -> Network:
    """The network's shapes, without values."""
    network: Network = jax.eval_shape(lambda: Network(size, jax.random.key(0)))
    return network


def untrained(size: Size, seed: int) -> Network:
    """Drawn by NumPy, since JAX would compile a generator for every layer. It starts by moving almost nothing."""
    generator = np.random.default_rng(seed)

    def draw(path: Any, leaf: Any) -> Any:
        bound = np.prod(leaf.shape[1:]) ** -0.5 if path[-1].name == "weight" else 0
        return (generator.uniform(-bound, bound, leaf.shape) / (20 if path[0].name == "head" else 1)).astype(np.float32)

    drawn = jax.tree.map_with_path(draw, skeleton(size))
    network: Network = eqx.tree_at(lambda each: each.dynamics, drawn, Dynamics.oscillators(size.latents))
    return network


def flowed(velocity: Field) -> Field:
    """A diffeomorphism from the frame to the reference; the negative velocity gives the way back."""
    return exponential(velocity, jnp.full(3, 2.0))
