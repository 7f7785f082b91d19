"""Carrying a scan's own shape to an accelerator and back, through programs that serve many shapes.

On the device an array is padded to a menu of sizes. Padding or trimming it on the host would copy it, which takes
longer than the whole transfer, so both happen in a gather on the device.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from isowarp.geometry import Voxels
from isowarp.kernels.device import compiled

MENU = np.array([4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512])
"""The sizes that compiled programs see along an axis."""


@cache
def padded_size(size: int) -> int:
    if size > MENU[-1]:
        return -(-size // 256) * 256
    return 1 if size == 1 else int(MENU[np.searchsorted(MENU, size)])


def to_device(volume: NDArray[Any], box: Sequence[slice] = (slice(None),) * 3) -> Array:
    """`volume[box]` as floats, with its last voxels repeated to fill a padded shape."""
    spans = [range(size)[part] for size, part in zip(volume.shape, box, strict=True)]
    flat, length = volume.ravel(), _rounded_up((volume.size + 1) // 2)
    layout = np.array([volume.shape, [span[0] for span in spans], [span[-1] for span in spans]], np.int32)
    return _unpacked(flat[:length], flat[-length:], layout, shape=tuple(padded_size(len(span)) for span in spans))


def to_host(padded: Array, shape: Sequence[int]) -> Voxels:
    """The leading corner of a padded volume, contiguous in memory and read-only."""
    size = math.prod(shape)
    flat = _packed(padded, np.array(shape, np.int32), length=_rounded_up(size))
    # Page-locked memory fills 25 times faster than a new NumPy array, and NumPy then reads it in place.
    return np.asarray(jax.device_put(flat, flat.sharding.with_memory_kind("pinned_host")))[:size].reshape(shape)


def _rounded_up(length: int) -> int:
    """To one of four lengths in each octave."""
    unit = 1 << max(length.bit_length() - 3, 0)
    return -(-length // unit) * unit


@compiled
def _unpacked(head: Any, tail: Any, layout: Any, *, shape: tuple[int, ...]) -> Array:
    """`head` and `tail` are the two ends of the flat volume, and overlap in its middle."""
    sizes, first, last = layout
    z, y, x = (jnp.minimum(lax.broadcasted_iota(jnp.int32, shape, a) + first[a], last[a]) for a in range(3))
    index = (z * sizes[1] + y) * sizes[2] + x
    from_tail = tail.at[index - (sizes.prod() - len(tail))].get(mode="clip")
    return jnp.where(index < len(head), head.at[index].get(mode="clip"), from_tail).astype(jnp.float32)


@compiled
def _packed(padded: Array, shape: Any, *, length: int) -> Array:
    row, x = jnp.divmod(jnp.arange(length), shape[2])
    return padded.at[*jnp.divmod(row, shape[1]), x].get(mode="clip")
