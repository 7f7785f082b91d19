"""Moving arrays between grids whose axes are parallel, with the filter alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from isowarp.geometry import Box, Grid, Voxels
from isowarp.kernels import device
from isowarp.kernels.filtering import interpolation_matrix, namespace, separable
from isowarp.kernels.transfers import padded_size, to_device


@dataclass(frozen=True, eq=False)
class Layer:
    """Values, with any leading channel axes, on a grid.

    An accelerator's array stays there, and may be padded beyond the grid. On a CPU the array is NumPy's, for which a
    new shape costs no compilation.
    """

    array: Voxels | Array
    grid: Grid
    support: Grid | None = None
    """The box around the values that are not zero, if it is known without reading them."""

    def __post_init__(self) -> None:
        if not device.is_accelerator():
            object.__setattr__(self, "array", np.asarray(self.array))

    @classmethod
    def placed(cls, volume: NDArray[Any], grid: Grid, box: Box = (slice(None),) * 3) -> "Layer":
        """A part of a volume, as floats, wherever the computing is done."""
        array = to_device(volume, box) if device.is_accelerator() else volume[box].astype(np.float32, copy=False)
        return cls(array, grid.cropped(box))

    @cached_property
    def values(self) -> Voxels:
        """On the host, in the grid's shape."""
        return cast(Voxels, _trimmed(np.asarray(self.array), self.grid.shape))

    @property
    def resident(self) -> Voxels | Array:
        """In the grid's shape, wherever the array is. Ask for it only on a grid from the menu of shapes."""
        return cast(Voxels | Array, _trimmed(self.array, self.grid.shape))

    def on(self, grid: Grid, *, cubic: bool = False, cut: bool = False) -> "Layer":
        """These values on a parallel grid, averaged where it is coarser.

        Edge values repeat outwards, unless `cut` counts what lies beyond this layer's grid as zero.
        """
        return together_on([self], grid, cubic=(cubic,), cut=cut)[0]


def together_on(layers: Sequence[Layer], grid: Grid, *, cubic: tuple[bool, ...], cut: bool) -> list[Layer]:
    """`Layer.on` for several layers, which costs an accelerator one launch."""
    axes = np.array(
        [(x.grid.to_index(grid.origin), np.divide(grid.spacing, x.grid.spacing), x.grid.shape) for x in layers]
    )
    arrays: list[Any] = [layer.array for layer in layers]
    if all(isinstance(array, jax.Array) for array in arrays):
        moved = _on_device(
            arrays, axes.astype(np.float32), shape=tuple(map(padded_size, grid.shape)), cubic=cubic, cut=cut
        )
    else:
        moved = [_on_host(x.values, a, grid.shape, c, cut) for x, a, c in zip(layers, axes, cubic, strict=True)]
    return [Layer(array, grid) for array in moved]


def _trimmed(array: Any, shape: Sequence[int]) -> Any:
    return array if array.shape[-3:] == shape else array[..., : shape[0], : shape[1], : shape[2]]


def _on_host(values: Voxels, axes: Any, shape: Sequence[int], cubic: bool, cut: bool) -> Voxels:
    matrices, box = [], []
    for matrix in _matrices(axes, shape, values.shape[-3:], cubic, cut):
        used = np.flatnonzero(matrix.any(0))
        box.append(slice(used[0], used[-1] + 1) if used.size else slice(1))
        matrices.append(matrix[:, box[-1]])
    return separable(values[..., box[0], box[1], box[2]], matrices)


@device.compiled
def _on_device(arrays: list[Array], axes: Any, *, shape: Sequence[int], cubic: Sequence[bool], cut: bool) -> list[Any]:
    return [separable(x, _matrices(axes[i], shape, x.shape[-3:], cubic[i], cut)) for i, x in enumerate(arrays)]


def _matrices(axes: Any, rows: Sequence[int], columns: Sequence[int], cubic: bool, cut: bool) -> list[Any]:
    """`axes` holds, for each axis, where the first new voxel lies, the step to the next, and the old size."""
    xp, matrices = namespace(axes), []
    for axis in range(3):
        start, step, size = axes[:, axis]
        positions = start + step * xp.arange(rows[axis])
        matrix = interpolation_matrix(positions, columns[axis], width=step, cubic=cubic, filled=size)
        if cut:
            depth = xp.minimum(positions + 0.5, size - 0.5 - positions)
            matrix *= xp.clip(depth / xp.minimum(step, size) + 0.5, 0, 1).astype(np.float32)[:, None]
        matrices.append(matrix)
    return matrices
