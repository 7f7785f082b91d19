"""A trained network as an encoder for the tracker."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from isowarp.errors import InputError
from isowarp.geometry import Image, Voxels
from isowarp.kernels.device import compiled
from isowarp.kernels.filtering import resize
from isowarp.motion.dynamics import Dynamics
from isowarp.motion.encoder import Brightness, Encoded
from isowarp.motion.experience import Values
from isowarp.motion.network import Network, Size, flowed
from isowarp.motion.nodes import spacing_of, warp
from isowarp.motion.variational import prepared

MOST_SLICES = 16


def check_slices(count: int) -> None:
    if count > MOST_SLICES:
        raise InputError(f"A learned motion model works on up to {MOST_SLICES} slices in their planes, not on {count}.")


class Learned:
    """Each slice has latents of its own, and a copy of the prior."""

    def __init__(self, network: Network, size: Size, reference: Image) -> None:
        slices = reference.grid.shape[0]
        check_slices(slices)
        self._network, self._size, self._brightness = network, size, Brightness.of(reference.voxels)
        self.nodes = reference.grid.resized((slices, size.pixels, size.pixels))
        self._reference = jnp.asarray(prepared(reference.voxels, self._brightness, size)[:, None])
        self._skips, self._at_rest = _look(network, self._reference)
        copies = [np.kron(np.eye(slices) if part.ndim > 1 else np.ones(slices), part) for part in network.dynamics]
        self.dynamics: Dynamics | None = Dynamics(*(jnp.asarray(part.astype(np.float32)) for part in copies))

    def encode(self, frame: Voxels, previous: Encoded | None, least_agreement: float) -> Encoded:
        seen = prepared(frame, self._brightness, self._size)[:, None]
        latent, agreement = _encode(self._network, self._reference, self._skips, self._at_rest, seen)
        return Encoded(np.asarray(latent, np.float64).ravel(), float(agreement))

    def decode(self, latent: Values) -> Voxels:
        latents = latent.astype(np.float32).reshape(len(self._reference), -1)
        pixels = np.asarray(_decode(self._network, latents, self._skips, self._at_rest))
        return np.asarray(pixels * spacing_of(self.nodes)[:, None, None, None])


@compiled
def _look(network: Network, references: Array) -> tuple[list[Array], Array]:
    """The skips, and the velocity that the reference itself is given, which is taken off every other."""
    skips = jax.vmap(network.skips)(references)
    return skips, jax.vmap(network.velocity)(jax.vmap(network.encode)(references, references).mean, skips)


@compiled
def _encode(network: Network, references: Array, skips: list[Array], at_rest: Array, seen: Any) -> tuple[Array, Array]:
    latents = jax.vmap(network.encode)(references, seen).mean
    fields = jax.vmap(flowed)(jax.vmap(network.velocity)(latents, skips) - at_rest)
    moved = jax.vmap(warp, (0, 0, None))(references, fields, jnp.ones(3))
    return latents, jnp.nan_to_num(jnp.corrcoef(moved.ravel(), seen.ravel())[0, 1])


@compiled
def _decode(network: Network, latents: Any, skips: list[Array], at_rest: Array) -> Array:
    fields = jax.vmap(flowed)(at_rest - jax.vmap(network.velocity)(latents, skips))[:, :, 0].swapaxes(0, 1)
    slices, rows, columns = fields.shape[1:]
    return resize(fields, (slices, 2 * rows, 2 * columns))
