"""RAFT (Teed and Deng): all pairs of cells are correlated once, and a recurrent unit looks up where each has gone.

Flows are (column, row), in cells, from the DRR to the X-ray.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator

from isowarp.geometry.projection import pixel_places
from isowarp.kernels.filtering import gaussian_matrix
from isowarp.xray.learned.layers import Layer, folded, tents
from isowarp.xray.learned.sizes import Size

_POOLED_CELLS = (1.0, 4.0)
_SHARPNESS = (15.0, 30.0)


def correlation_pyramid(ours: Array, theirs: Array, levels: int) -> list[Array]:
    """For each of our cells, an image of its likeness to theirs; then the same at half the size, and so on."""
    volumes = []
    for _ in range(levels):
        side, channels = len(theirs), theirs.shape[-1]
        volumes.append((ours.reshape(-1, channels) @ theirs.reshape(-1, channels).T).reshape(-1, side, side))
        theirs = folded(theirs).reshape(side // 2, side // 2, 4, channels).mean(2)
    return volumes


def look_up(volume: Array, flow: Array, radius: int) -> Array:
    """The square of correlations around where each cell flows, as channels. Products stand in for a gather."""
    side, offsets = len(flow), np.arange(-radius, radius + 1, dtype=np.float32)
    ends = (flow + pixel_places((side, side))).reshape(-1, 2)
    ends = (ends + 0.5) * (volume.shape[-1] / side) - 0.5
    across, down = (tents(ends[:, axis, None] + offsets, volume.shape[-1]) for axis in (0, 1))
    return jnp.einsum("pix,pjx->pij", down @ volume, across).reshape(side, side, -1)


def _votes(square: Array, radius: int) -> list[Array]:
    """The shift that a cell's near neighbours favour, and the one that its wide surroundings do, each with its spread.

    RAFT learns this soft maximum in days on a GPU. Given it, the unit has only to learn when to believe it.
    """
    offsets = np.indices((2 * radius + 1,) * 2, np.float32)[::-1].reshape(2, -1).T - radius
    moments, votes = np.column_stack([offsets, offsets**2]), []
    for sigma, sharpness in zip(_POOLED_CELLS, _SHARPNESS, strict=True):
        blur = gaussian_matrix(len(square), sigma)
        pooled = blur @ (blur @ square.reshape(len(square), -1)).reshape(square.shape)
        mean, squared = jnp.split(jax.nn.softmax(sharpness * pooled) @ moments, 2, -1)
        votes.append(jnp.concatenate([mean, (squared - mean**2) / radius], -1))
    return votes


class Update(eqx.Module):
    """The convolutional GRU, with its encoder of the motion and its head."""

    motion: Layer
    gates: Layer
    candidate: Layer
    head: Layer

    def __init__(self, random: Generator, size: Size) -> None:
        looked_up = sum((2 * radius + 1) ** 2 for radius in size.radii)
        self.motion = Layer(random, looked_up + 4 * len(_POOLED_CELLS) + 2, size.hidden)
        self.gates = Layer(random, 2 * size.hidden, 2 * size.hidden, gain=1)
        self.candidate = Layer(random, 2 * size.hidden, size.hidden, 3, gain=1)
        self.head = Layer(random, size.hidden, 2 + len(_POOLED_CELLS), gain=0.05)

    def __call__(self, volumes: list[Array], context: Array, size: Size) -> tuple[Array, Array]:
        """The flow after each iteration, and the last hidden state."""
        first, context = jnp.split(context, 2, -1)

        def iterate(carried: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
            hidden, flow = carried[0], lax.stop_gradient(carried[1])
            squares = [look_up(volume, flow, radius) for volume, radius in zip(volumes, size.radii, strict=True)]
            votes = _votes(squares[0], size.radii[0])
            motion = jax.nn.relu(self.motion(jnp.concatenate([*squares, *votes, flow], -1)) + context)
            update, reset = jnp.split(jax.nn.sigmoid(self.gates(jnp.concatenate([hidden, motion], -1))), 2, -1)
            hidden += update * (jnp.tanh(self.candidate(jnp.concatenate([reset * hidden, motion], -1))) - hidden)
            said = self.head(hidden)
            flow += said[..., :2] + sum((0.5 + said[..., 2 + k, None]) * vote[..., :2] for k, vote in enumerate(votes))
            return (hidden, flow), flow

        start = (jnp.tanh(first), jnp.zeros((*first.shape[:2], 2)))
        # Inside a loop, XLA's CPU convolutions have gradients that are forty times slower.
        (hidden, _), flows = lax.scan(iterate, start, length=size.iterations, unroll=True)
        return flows, hidden
