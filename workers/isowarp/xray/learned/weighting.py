"""PointNet++ (Qi et al.) with single-scale grouping: how far each correspondence is to be believed."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax
from numpy.random import Generator

from isowarp.xray.learned.layers import Chain

_THINNING = 8
_GROUP = 16


def farthest_points(distances: Array, count: int) -> Array:
    """Indices of points that each lie as far as possible from those before, given the distances of all pairs."""

    def choose(gaps: Array, _: None) -> tuple[Array, Array]:
        chosen = jnp.argmax(gaps)
        return jnp.minimum(gaps, distances[chosen]), chosen

    return lax.scan(choose, distances.mean(0) + distances.max(), length=count)[1]


class Weighting(eqx.Module):
    own: Chain
    local: Chain
    overall: Chain
    spreading: Chain
    head: Chain

    def __init__(self, random: Generator, channels: int, width: int) -> None:
        self.own = Chain(random, (channels, width, width))
        self.local = Chain(random, (width + 3, width, width))
        self.overall = Chain(random, (width + 3, width, width))
        self.spreading = Chain(random, (2 * width, width))
        self.head = Chain(random, (2 * width, width, 1), last_gain=0.1)

    def __call__(self, positions: Array, features: Array) -> Array:
        """A weight from 0 to 1 for each point. Positions are (points, 3), within about ±1."""
        distances = ((positions[:, None] - positions) ** 2).sum(-1)
        centres = farthest_points(distances, len(positions) // _THINNING)
        groups = lax.top_k(-distances[centres], _GROUP)[1]
        own = self.own(features)
        local = self.local(jnp.concatenate([own[groups], positions[groups] - positions[centres, None]], -1)).max(1)
        overall = self.overall(jnp.concatenate([local, positions[centres]], -1)).max(0)
        local = jax.nn.relu(self.spreading(jnp.concatenate([local, jnp.broadcast_to(overall, local.shape)], -1)))
        nearness = 1 / (distances[centres].T + 1e-3) ** 2
        spread = nearness / nearness.sum(1, keepdims=True) @ local
        return jax.nn.sigmoid(self.head(jnp.concatenate([own, spread], -1))[:, 0])
