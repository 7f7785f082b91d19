"""What a field's derivatives say: the Jacobian determinant, or change of volume, and the curl, or local twist."""

from collections.abc import Iterator

import numpy as np

from isowarp.geometry import DisplacementField, Voxels
from isowarp.kernels.differences import volume_change

SLAB_VOXELS = 2**15
"""So many at a time stay in the processor's cache."""


def jacobian_map(field: DisplacementField) -> Voxels:
    """det(I + ∇u) at each voxel, by central differences. Above 1 the moving image is larger; 0 or less is a fold."""
    jacobian = np.empty(field.grid.shape, np.float32)
    for slab, slopes in _slopes(field):
        jacobian[slab] = volume_change(slopes)
    return jacobian


def jacobian_and_curl(field: DisplacementField) -> tuple[Voxels, Voxels]:
    """`jacobian_map`, and ‖∇ × u‖, which for a rotation is twice the sine of its angle."""
    jacobian, curl = np.empty((2, *field.grid.shape), np.float32)
    for slab, slopes in _slopes(field):
        jacobian[slab] = volume_change(slopes)
        curl[slab] = np.sqrt(sum((slopes[a - 1][a] - slopes[a][a - 1]) ** 2 for a in range(3)))
    return jacobian, curl


def _slopes(field: DisplacementField) -> Iterator[tuple[slice, list[Voxels]]]:
    """For each slab of slices, the derivative along each axis of the displacement's component along each axis."""
    grid, vectors = field.grid, field.displacement_mm
    depth, height, width = grid.shape
    direction = np.array(grid.direction, np.float32)

    def along_axes(part: Voxels) -> Voxels:
        return np.asarray(direction @ part.reshape(-1, 3).T).reshape(3, -1, height, width)

    step = max(1, SLAB_VOXELS // (height * width))
    for start in range(0, depth, step):
        slices = np.arange(start, min(start + step, depth))
        above, below = np.minimum(slices + 1, depth - 1), np.maximum(slices - 1, 0)
        across = along_axes(vectors[above] - vectors[below])
        across /= (np.maximum(above - below, 1) * grid.spacing[0]).astype(np.float32)[:, None, None]
        slab = slice(start, start + step)
        own = along_axes(vectors[slab])
        within = [np.gradient(own, grid.spacing[a], axis=a + 1) if grid.shape[a] > 1 else 0 * own for a in (1, 2)]
        yield slab, [across, *within]
