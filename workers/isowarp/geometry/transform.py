"""Transforms. Each maps points of the fixed image to the moving image, in LPS mm."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isowarp.errors import InputError
from isowarp.geometry.grid import Grid, Matrix, Points


@dataclass(frozen=True, eq=False)
class LinearTransform:
    """`moving = fixed_to_moving @ (fixed, 1)`."""

    fixed_to_moving: Matrix = field(default_factory=lambda: np.eye(4))

    def __post_init__(self) -> None:
        matrix = np.asarray(self.fixed_to_moving, dtype=np.float64)
        object.__setattr__(self, "fixed_to_moving", matrix)
        if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or not np.allclose(matrix[3], (0, 0, 0, 1)):
            raise InputError("A linear transform is a 4×4 matrix of numbers whose last row is 0, 0, 0, 1.")
        if abs(np.linalg.det(matrix)) < 1e-9:
            raise InputError("The linear transform flattens space, so it cannot be a registration.")

    def displacements_mm(self, grid: Grid, indices: Iterable[ArrayLike]) -> NDArray[np.float32]:
        """At the lattice of a grid's voxels that has these indices along each axis."""
        per_index = ((self.fixed_to_moving - np.eye(4)) @ grid.index_to_patient)[:3].T
        slices, rows, columns = map(np.multiply.outer, indices, per_index)
        plane = np.asarray(rows[:, None] + columns + per_index[3], np.float32)
        return np.asarray(plane + slices[:, None, None].astype(np.float32))


@dataclass(frozen=True, eq=False)
class DisplacementField:
    """`moving = fixed + displacement_mm(fixed)`, interpolated linearly between the grid's voxels, as ITK does."""

    displacement_mm: NDArray[np.float32] = field(repr=False)
    """Shape (*grid.shape, 3), with components in the order L, P, S. NaN where the transform is undefined."""
    grid: Grid

    def __post_init__(self) -> None:
        object.__setattr__(self, "displacement_mm", np.asarray(self.displacement_mm, dtype=np.float32))
        if self.displacement_mm.shape != (*self.grid.shape, 3):
            raise InputError("A displacement field holds one vector of three components for each voxel of its grid.")


Transform = LinearTransform | DisplacementField


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Pairs of points that mark the same anatomy in both images, each of shape (pairs, 3)."""

    fixed_mm: Points
    moving_mm: Points

    def __post_init__(self) -> None:
        fixed, moving = np.asarray(self.fixed_mm, np.float64), np.asarray(self.moving_mm, np.float64)
        if fixed.shape != moving.shape or fixed.shape[1:] != (3,) or not len(fixed):
            raise InputError("Landmarks come in pairs: the same number of fixed and moving points, each with x, y, z.")
        if not np.isfinite([fixed, moving]).all():
            raise InputError("A landmark's position is not a number.")
        object.__setattr__(self, "fixed_mm", fixed)
        object.__setattr__(self, "moving_mm", moving)
