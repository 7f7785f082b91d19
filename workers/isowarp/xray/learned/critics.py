"""Feature adaptation: an adversary that tells simulated features from real ones, and Barlow Twins."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from numpy.random import Generator

from isowarp.xray.learned.layers import Chain, Layer, folded
from isowarp.xray.learned.network import valid_cells

_REDUNDANCY = 0.005


class PatchCritic(eqx.Module):
    """Isola et al.'s discriminator: a score for each patch, which it learns to make 1 if real and 0 if not."""

    layers: list[Layer]
    head: Layer
    by: int = eqx.field(static=True)

    def __init__(self, random: Generator, channels: int, width: int, by: int) -> None:
        """It first takes `by` × `by` pixels as one."""
        self.layers = [Layer(random, by * by * channels, width), Layer(random, width, width, 3)]
        self.head, self.by = Layer(random, 4 * width, 1, gain=0.5), by

    def __call__(self, image: Array) -> Array:
        image = folded(image, self.by)
        for layer in self.layers:
            image = jax.nn.leaky_relu(layer(image), 0.2)
        return self.head(folded(image)) + 0.5

    def error(self, images: Array, valid: Array, target: float) -> Array:
        """The mean square by which a batch's valid patches miss the score `target`."""
        scores = jax.vmap(self)(images)
        weights = jax.vmap(valid_cells, (0, None))(valid, scores.shape[1]) ** 2
        return (weights * (scores - target) ** 2).sum() / (weights.sum() + 1e-6)

    def own_loss(self, real: Array, made: Array, valid: Array) -> Array:
        """0.25 when it cannot tell the two apart, and 0 when it always can."""
        return (self.error(real, valid, 1) + self.error(made, valid, 0)) / 2


def barlow_twins(projector: Chain, first: Array, second: Array, valid: Array) -> Array:
    """Zbontar et al.'s loss for the features of a batch in two styles: Σ (1 − Cᵢᵢ)² + 0.005 Σ Cᵢⱼ², over i ≠ j.

    C correlates the two styles' embeddings. Every valid cell is a sample, since matching is done cell by cell.
    """
    weights = jax.vmap(valid_cells, (0, None))(valid, first.shape[1]).reshape(-1, 1)
    weights /= weights.sum() + 1e-6

    def embedded(features: Array) -> Array:
        values = projector(features.reshape(len(weights), -1))
        values -= (weights * values).sum(0)
        return values / jnp.sqrt((weights * values**2).sum(0) + 1e-8)

    correlation = (weights * embedded(first)).T @ embedded(second)
    same = jnp.diagonal(correlation)
    return jnp.sum((1 - same) ** 2) + _REDUNDANCY * (jnp.sum(correlation**2) - jnp.sum(same**2))
