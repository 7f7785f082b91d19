"""The one filter: a small matrix for each axis. It smooths, resizes and interpolates, with NumPy or with JAX.

Arrays end in three spatial axes and may have any leading ones. NumPy arrays stay on the host, where a scan's own shape
costs no compilation; JAX arrays stay on the device, where widths may be traced.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

Volume = TypeVar("Volume", jax.Array, NDArray[np.float32])
AxisMatrix = jax.Array | NDArray[np.float32]


def separable(volume: Volume, matrices: Sequence[AxisMatrix], order: Sequence[int] | None = None) -> Volume:
    """Apply one (new size × old size) matrix along each of the last three axes."""
    # A GPU would otherwise multiply with ten bits of mantissa, which ruins local variances and displacements.
    with jax.default_matmul_precision("highest"):
        result: Any = volume
        # Shrinking axes go first and growing ones last, so that the other products see the smaller array.
        # Among equals, the middle axis takes the smallest array, since it alone needs a transposed copy.
        ratios = [matrix.shape[0] / matrix.shape[1] for matrix in matrices]
        for axis in order or sorted((1, 2, 0) if max(ratios) > 1 else (0, 2, 1), key=lambda a: ratios[a]):
            result = _along(result, matrices[axis], axis)
        return cast(Volume, result)


def _along(volume: Any, matrix: Any, axis: int) -> Any:
    xp = namespace(volume)
    *leading, depth, height, width = volume.shape
    if axis == 0:
        return xp.matmul(matrix, volume.reshape(*leading, depth, -1)).reshape(*leading, -1, height, width)
    if axis == 1:
        return xp.matmul(matrix, volume)
    return xp.matmul(volume.reshape(-1, width), matrix.T).reshape(*leading, depth, height, -1)


def namespace(value: object) -> ModuleType:
    """The array library that `value` belongs to."""
    return jnp if isinstance(value, jax.Array) else np


def gaussian_matrix(size: int, sigma: float | jax.Array, radius: float | jax.Array | None = None) -> AxisMatrix:
    """A Gaussian in voxels, cut at `radius` (by default four sigma) and rescaled at the edges to keep constants."""
    xp = namespace(sigma)
    sigma = xp.maximum(sigma, 1e-3)
    distance = np.abs(np.arange(size)[:, None] - np.arange(size)).astype(np.float32)
    weights = xp.where(distance <= (4 * sigma if radius is None else radius), xp.exp(-0.5 * (distance / sigma) ** 2), 0)
    return cast(AxisMatrix, (weights / weights.sum(1, keepdims=True)).astype(np.float32))


def interpolation_matrix(
    positions: Any, size: int, *, width: Any = 1, cubic: bool = False, filled: Any | None = None
) -> Any:
    """Reads `size` samples, or only the first `filled` of them, at fractional `positions`.

    A `width` above one averages, against aliasing.
    """
    xp, filled = namespace(positions), size if filled is None else filled
    distance = xp.abs(xp.clip(positions, 0, filled - 1)[:, None] - xp.arange(size)) / xp.maximum(width, 1)
    if cubic:  # Catmull-Rom, which keeps the fine detail that linear interpolation blurs
        near = (1.5 * distance - 2.5) * distance**2 + 1
        far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
        weights = xp.where(distance < 1, near, xp.where(distance < 2, far, 0))
    else:
        weights = xp.maximum(1 - distance, 0)
    weights *= xp.arange(size) < filled
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def resize_matrix(new_size: int, size: int, *, cubic: bool = False) -> NDArray[np.float32]:
    """Divides the same extent, edge to edge, into `new_size` voxels, as `Grid.resized` does."""
    scale = size / new_size
    positions = (np.arange(new_size) + 0.5) * scale - 0.5
    return cast(NDArray[np.float32], interpolation_matrix(positions, size, width=scale, cubic=cubic))


def smooth(volume: Volume, sigma_voxels: Sequence[float] | jax.Array | NDArray[np.floating]) -> Volume:
    """Gaussian smoothing, with one sigma for each axis."""
    sigmas: Any = sigma_voxels
    return separable(volume, [gaussian_matrix(size, sigmas[axis]) for axis, size in enumerate(volume.shape[-3:])])


def resize(volume: Volume, shape: Sequence[int], *, cubic: bool = False) -> Volume:
    if volume.shape[-3:] == tuple(shape):
        return volume
    sizes = zip(shape, volume.shape[-3:], strict=True)
    return separable(volume, [resize_matrix(new, old, cubic=cubic) for new, old in sizes])
