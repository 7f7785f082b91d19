"""A transform for the viewer: its displacements on a lattice of the scene's voxels, and the rigid motion nearest it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isowarp.geometry import LinearTransform, Mask, Transform, Voxels
from isowarp.geometry.poses import nearest_rigid
from isowarp_platform.viewing.manifests import Manifest
from isowarp_platform.viewing.orientation import Upright

VALUES = "field.npy"
LATTICE_MM = 3.0
"""Nodes are at most this far apart, or one voxel. Every voxel of a full-size CT's field would take half a gigabyte."""
FITTED_POINTS = 100_000


def write_field(folder: Path, transform: Transform, upright: Upright, body: Mask | None) -> Manifest:
    """A field must lie on the scene's grid. The rigid part is fitted inside `body`. Returns the manifest's entry."""
    grid = upright.grid
    steps = np.maximum(1, LATTICE_MM // np.array(grid.spacing)).astype(int).tolist()
    nodes = [_nodes(size, step) for size, step in zip(grid.shape, steps, strict=True)]
    lattice = np.ix_(*nodes)
    values = np.ones((*map(len, nodes), 4), dtype=np.float32)
    if body is not None:
        values[..., 3] = upright.turn(body)[lattice]
    if isinstance(transform, LinearTransform):
        values[..., :3] = transform.displacements_mm(grid, nodes)
    else:
        for component in range(3):
            values[..., component] = upright.turn(transform.displacement_mm[..., component])[lattice]
    np.save(folder / VALUES, values)

    usable = np.flatnonzero(np.isfinite(values[..., 0]) & (values[..., 3] > 0))
    sample = np.random.default_rng(0).choice(usable, min(len(usable), FITTED_POINTS), replace=False)
    chosen = np.unravel_index(sample, values.shape[:3])
    fixed_mm = grid.to_patient(np.stack([along[at] for along, at in zip(nodes, chosen, strict=True)], -1))
    rigid = nearest_rigid(fixed_mm, fixed_mm + values[chosen][:, :3]) if len(usable) > 3 else np.eye(4)
    is_linear = isinstance(transform, LinearTransform)
    return {"steps": steps, "rigid_fixed_to_moving": rigid.tolist(), "is_linear": is_linear}


def sample_field(folder: Path, scene: Manifest, axis: int, index: int) -> Voxels:
    """At the lattice's rows and columns on one slice: the LPS displacement or NaN, and then 1 inside the body."""
    planes = np.moveaxis(np.load(folder / VALUES, mmap_mode="r"), axis, 0)
    nodes = _nodes(scene["shape"][axis], scene["field"]["steps"][axis])
    lower, weight = divmod(float(np.interp(index, nodes, np.arange(len(nodes)))), 1)
    below = np.array(planes[int(lower)])
    return np.asarray(below + weight * (planes[int(lower) + 1] - below) if weight else below, dtype=np.float32)


def _nodes(size: int, step: int) -> NDArray[np.int64]:
    """Every `step`-th voxel, and the last."""
    return np.append(np.arange(0, size - 1, step), size - 1)
