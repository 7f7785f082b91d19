"""A transform for the viewer: its displacements on a lattice of the scene's voxels, and the rigid motion nearest it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from isowarp.geometry import LinearTransform, Mask, Matrix, Points, Transform, Voxels, apply_matrix
from isowarp_platform.viewing.manifests import Manifest
from isowarp_platform.viewing.orientation import Upright

VALUES = "field.npy"
LATTICE_MM = 3.0
"""Nodes are at most this far apart, or one voxel. Every voxel of a full-size CT's field would take half a gigabyte."""
FITTED_POINTS = 20_000


def write_field(folder: Path, transform: Transform, upright: Upright, region: Mask | None) -> Manifest:
    """A field must lie on the scene's grid. The rigid part is fitted inside `region`. Returns the manifest's entry."""
    grid, is_linear = upright.grid, isinstance(transform, LinearTransform)
    # Between its corners, linear interpolation gives a linear transform exactly.
    steps = np.maximum(1, np.subtract(grid.shape, 1) if is_linear else LATTICE_MM // np.array(grid.spacing))
    steps = steps.astype(int).tolist()
    nodes = [_nodes(size, step) for size, step in zip(grid.shape, steps, strict=True)]
    lattice = np.ix_(*nodes)

    def points_mm(where: Mask) -> Points:
        return grid.to_patient(np.stack([along[at] for along, at in zip(nodes, np.nonzero(where), strict=True)], -1))

    usable = np.ones([len(along) for along in nodes], dtype=bool)
    if isinstance(transform, LinearTransform):
        corners_mm = points_mm(usable).reshape(*usable.shape, 3)
        vectors_mm = apply_matrix(transform.fixed_to_moving, corners_mm) - corners_mm
    else:
        vectors_mm = np.stack([upright.turn(transform.displacement_mm[..., c])[lattice] for c in range(3)], -1)
        usable = np.isfinite(vectors_mm[..., 0])
        inside = usable if region is None else usable & upright.turn(region)[lattice]
        usable = inside if inside.sum() > 100 else usable
    np.save(folder / VALUES, vectors_mm.astype(np.float32))
    chosen = np.zeros_like(usable)
    chosen.flat[np.flatnonzero(usable)[:: max(1, int(usable.sum()) // FITTED_POINTS)]] = True
    fixed_mm = points_mm(chosen)
    rigid = nearest_rigid(fixed_mm, fixed_mm + vectors_mm[chosen])
    return {"steps": steps, "rigid_fixed_to_moving": rigid.tolist(), "is_linear": is_linear}


def nearest_rigid(fixed_mm: Points, moving_mm: Points) -> Matrix:
    """The rotation and shift that map the fixed points closest to the moving ones, by least squares."""
    fixed_centre, moving_centre = fixed_mm.mean(axis=0), moving_mm.mean(axis=0)
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.align_vectors(moving_mm - moving_centre, fixed_mm - fixed_centre)[0].as_matrix()
    matrix[:3, 3] = moving_centre - matrix[:3, :3] @ fixed_centre
    return matrix


def sample_field(folder: Path, scene: Manifest, axis: int, index: int) -> Voxels:
    """The LPS displacement at the lattice's rows and columns on one slice, and NaN where there is none."""
    planes = np.moveaxis(np.load(folder / VALUES, mmap_mode="r"), axis, 0)
    nodes = _nodes(scene["shape"][axis], scene["field"]["steps"][axis])
    lower, weight = divmod(float(np.interp(index, nodes, np.arange(len(nodes)))), 1)
    below = np.array(planes[int(lower)])
    return np.asarray(below + weight * (planes[int(lower) + 1] - below) if weight else below, dtype=np.float32)


def _nodes(size: int, step: int) -> NDArray[np.int64]:
    """Every `step`-th voxel, and the last."""
    return np.append(np.arange(0, size - 1, step), size - 1)
