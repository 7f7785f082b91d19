"""Rigid motions as six numbers about a pivot."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from isowarp.errors import InputError
from isowarp.geometry.grid import Matrix, Points, apply_matrix


def about(pivot_mm: ArrayLike, rotation: Matrix, shift_mm: ArrayLike = 0.0) -> Matrix:
    """The 4×4 matrix that turns about the pivot and then shifts."""
    matrix, pivot = np.eye(4), np.asarray(pivot_mm, np.float64)
    matrix[:3, :3] = rotation
    matrix[:3, 3] = pivot - rotation @ pivot + np.asarray(shift_mm)
    return matrix


def from_twist(twist: ArrayLike, pivot_mm: ArrayLike) -> Matrix:
    """The motion of a rotation vector in radians, followed by the pivot's shift in mm."""
    values = np.asarray(twist, np.float64)
    return about(pivot_mm, Rotation.from_rotvec(values[:3]).as_matrix(), values[3:])


def from_six(values: ArrayLike, pivot_mm: ArrayLike) -> Matrix:
    """The motion of the pivot's shift (L, P, S) in mm, and of turns in degrees about L, then P, then S."""
    six = np.asarray(values, np.float64)
    if six.shape != (6,) or not np.isfinite(six).all():
        raise InputError("A pose is six numbers: shifts along L, P and S in mm, and turns about them in degrees.")
    return about(pivot_mm, Rotation.from_euler("xyz", six[3:], degrees=True).as_matrix(), six[:3])


def to_six(matrix: Matrix, pivot_mm: ArrayLike) -> Points:
    """The inverse of `from_six`."""
    shift = apply_matrix(matrix, pivot_mm) - np.asarray(pivot_mm)
    return np.concatenate([shift, Rotation.from_matrix(matrix[:3, :3]).as_euler("xyz", degrees=True)])


def nearest_rigid(fixed_mm: Points, moving_mm: Points) -> Matrix:
    """The rotation and shift that map the fixed points closest to the moving ones, by least squares."""
    start, end = fixed_mm.mean(axis=0), moving_mm.mean(axis=0)
    return about(start, Rotation.align_vectors(moving_mm - end, fixed_mm - start)[0].as_matrix(), end - start)


def checked_rigid(values: ArrayLike) -> Matrix:
    """A user's 4×4 matrix, rid of the rounding in its rotation."""
    matrix = np.array(values, np.float64)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or not np.allclose(matrix[3], (0, 0, 0, 1)):
        raise InputError("A pose is a 4×4 matrix of numbers whose last row is 0, 0, 0, 1.")
    rotation = matrix[:3, :3]
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=5e-3) or np.linalg.det(rotation) < 0:
        raise InputError("The pose scales, shears or mirrors, and must be rigid.")
    matrix[:3, :3] = Rotation.from_matrix(rotation).as_matrix()
    return matrix


def separation_mm(first: Matrix, second: Matrix, points: Points) -> float:
    """The mean distance between where two motions put the points."""
    return float(np.linalg.norm(apply_matrix(first, points) - apply_matrix(second, points), axis=-1).mean())
