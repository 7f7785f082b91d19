"""A CT as attenuation, laid out for rays."""

import math
from typing import Literal, NamedTuple, cast

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.geometry import Grid, Voxels
from isowarp.kernels.device import compiled
from isowarp.kernels.filtering import Volume, namespace

Style = Literal["full", "bone"]
Numbers = NDArray[np.int32]

WATER_PER_MM = 0.0192
BONE_FROM_HU = 150.0
_DENSEST = 1000.0
_BONE_GAIN = 1.984
"""Above water, a thousand HU add this many times water's attenuation at about 70 keV."""


def relative_attenuation(hounsfield: Volume, style: Style = "full") -> Volume:
    """In multiples of water's. The bone style keeps only what exceeds soft tissue."""
    xp = namespace(hounsfield)
    excess = xp.maximum(hounsfield - (BONE_FROM_HU if style == "bone" else 0), 0) * (_BONE_GAIN / 1000)
    if style == "full":
        excess += xp.clip(hounsfield, -1000, 0) * 1e-3 + 1
    return cast(Volume, excess)


class Attenuation(NamedTuple):
    """Each word holds a voxel and its next neighbour as two half floats, so that eight corners take four reads.

    The patient's long axis runs fastest. Nearly every X-ray is taken across it, so the rays of one column read
    neighbouring words at any gantry angle. A border of repeated voxels spares the rays all checks of bounds.
    """

    words: Array
    shape: Array
    """With the border."""
    patient_to_index: Array

    @classmethod
    def of(cls, relative: Voxels | Array, grid: Grid, capacity: int | None = None) -> "Attenuation":
        """Volumes of one `capacity`, by default the next power of two, share their compiled programs.

        An array on the device may be padded beyond the grid.
        """
        order = np.argsort(np.abs(grid.direction)[:, 2], kind="stable")
        shape = np.array(grid.shape, np.int32)[order] + 2
        capacity = capacity or 2 ** max(18, (math.prod(shape.tolist()) - 1).bit_length())
        if capacity >= 2**31:
            raise InputError("The CT has too many voxels to be rendered whole; crop it, or make it coarser.")
        flat = (
            relative.ravel() if isinstance(relative, Array) else np.pad(relative.ravel(), (0, capacity - relative.size))
        )
        strides = np.array([relative.shape[1] * relative.shape[2], relative.shape[2], 1], np.int32)[order]
        to_index = (grid.patient_to_index[order] + np.array([0, 0, 0, 1])).astype(np.float32)
        return cls(_packed(flat, shape, strides, capacity=capacity), jnp.asarray(shape), jnp.asarray(to_index))


@compiled
def _packed(flat: Array | Voxels, shape: Array | Numbers, strides: Array | Numbers, *, capacity: int) -> Array:
    line, along = jnp.divmod(jnp.arange(capacity), shape[2])
    places = (*jnp.divmod(line, shape[1]), along)
    source = sum(jnp.clip(places[axis] - 1, 0, shape[axis] - 3) * strides[axis] for axis in range(3))
    values = jnp.minimum(jnp.asarray(flat).at[source].get(mode="promise_in_bounds"), _DENSEST).astype(jnp.float16)
    halves = lax.optimization_barrier(lax.bitcast_convert_type(values, jnp.uint16)).astype(jnp.uint32)
    return cast(Array, halves | jnp.roll(halves, -1) << 16)
