"""Contours to voxels. Contours are filled on their own planes, and only then carried to the grid's slices."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from isowarp.errors import InputError
from isowarp.geometry.grid import Box, Grid, Points
from isowarp.geometry.image import Image, Mask, Voxels
from isowarp.geometry.structures import Structure

LINES_PER_ROW = 4
"""Partial volumes are exact along a row, and sampled by this many scan lines across it."""
MAX_CROSSINGS = 50_000_000
MAX_LATTICE_VOXELS = 100_000_000


def to_mask(structure: Structure, grid: Grid) -> Mask:
    """True where a voxel's centre lies inside the structure."""
    mask = np.zeros(grid.shape, dtype=bool)
    box = bounding_box(structure, grid)
    if box is None:
        return mask
    part = grid.cropped(box)
    view = _View.of(structure, part)
    if view is None:
        mask[box] = _oblique_occupancy(structure, part) >= 0.5
        return mask
    slabs, (slices, rows, columns) = len(structure.slabs), view.shape
    lines, at = _crossings(view.vertices, structure, rows)
    toggles = np.sort(lines * columns + np.clip(np.ceil(at), 0, columns).astype(np.int64))
    # One extra, empty plane stands for the slices that lie in no slab.
    runs = np.diff(toggles, prepend=0, append=(slabs + 1) * rows * columns)
    planes = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(slabs + 1, rows, columns)
    centres = np.arange(slices)[:, None] + 1e-6
    inside = (view.lower <= centres) & (centres < view.upper)
    mask[box] = np.moveaxis(planes[np.where(inside.any(axis=1), inside.argmax(axis=1), slabs)], 0, view.axis)
    return mask


def to_image(structure: Structure, grid: Grid) -> Image:
    """The mask as an image of zeros and ones."""
    return Image(to_mask(structure, grid).astype(np.float32), grid)


def occupancy(structure: Structure, grid: Grid) -> Voxels:
    """The fraction of each voxel that the structure fills."""
    filled = np.zeros(grid.shape, dtype=np.float32)
    box = bounding_box(structure, grid)
    if box is not None:
        part = grid.cropped(box)
        view = _View.of(structure, part)
        filled[box] = _oblique_occupancy(structure, part) if view is None else _parallel_occupancy(structure, view)
    return filled


def volume_cc(structure: Structure) -> float:
    """Even-odd area times slab thickness, which counts half a slice beyond each end."""
    if not structure.has_volume:
        return 0.0
    across = np.concatenate(structure.contours) @ _plane_axes(structure)[1:].T
    across -= across.min(axis=0)
    rows = 1024
    pitch = max(across[:, 0].max(), 1e-6) / rows
    lines, at = _crossings(across / (pitch, 1) - (0.5, 0), structure, rows)
    order = np.lexsort((at, lines))
    thickness = np.array([slab.upper_mm - slab.lower_mm for slab in structure.slabs])
    return float((at[order[1::2]] - at[order[::2]]) @ thickness[lines[order[::2]] // rows] * pitch / 1000)


def pitch_for(structure: Structure, points: int) -> float:
    """The pitch in mm at which about this many points fill the structure's bounding box."""
    return float(np.cbrt(np.prod(np.ptp(np.concatenate(structure.contours), axis=0) + 1) / points))


def own_grid(structure: Structure, pitch_mm: float) -> Grid:
    """A lattice around the structure, parallel to its planes, that divides evenly spaced slabs into whole layers."""
    axes = _plane_axes(structure)
    across = np.concatenate(structure.contours) @ axes[1:].T
    thickness = float(np.median([slab.upper_mm - slab.lower_mm for slab in structure.slabs])) or pitch_mm
    spacing = np.array([thickness / np.ceil(thickness / pitch_mm - 1e-6), pitch_mm, pitch_mm])
    low = np.array([structure.slabs[0].lower_mm, *across.min(axis=0)])
    high = np.array([structure.slabs[-1].upper_mm, *across.max(axis=0)])
    shape = np.ceil((high - low) / spacing - 1e-6) + 2
    if shape.prod() > MAX_LATTICE_VOXELS:
        raise InputError(f"The structure “{structure.name}” is too large to sample every {pitch_mm:.2g} mm.")
    return Grid(shape, spacing, (low - spacing / 2) @ axes, axes, structure.frame_of_reference)


def bounding_box(structure: Structure, grid: Grid) -> Box | None:
    """The part of the grid that the structure can touch, or None if it misses the grid."""
    structure.check_frame(grid)
    if not structure.has_volume:
        return None
    indices = grid.to_index(np.concatenate(structure.contours))
    thickest = max(slab.upper_mm - slab.lower_mm for slab in structure.slabs)
    margin = thickest * np.abs(grid.patient_to_index[:3, :3] @ structure.normal) + 1
    return grid_box(grid, indices, margin)


def grid_box(grid: Grid, indices: Points, margin: Points | float) -> Box | None:
    """The part of the grid around fractional indices, with a margin in voxels, or None if there is no such part."""
    low = np.clip(np.floor(indices.min(axis=0) - margin), 0, grid.shape).astype(int)
    high = np.clip(np.ceil(indices.max(axis=0) + margin) + 1, 0, grid.shape).astype(int)
    return tuple(map(slice, low.tolist(), high.tolist())) if (high > low).all() else None


@dataclass(frozen=True)
class _View:
    """A structure in the indices of a grid that is parallel to its planes, with the array axis across them first."""

    axis: int
    shape: tuple[int, int, int]
    vertices: Points
    lower: Points
    upper: Points

    @staticmethod
    def of(structure: Structure, grid: Grid) -> "_View | None":
        cosines = np.array(grid.direction) @ structure.normal
        axis = int(np.abs(cosines).argmax())
        rows, columns = (other for other in range(3) if other != axis)
        if np.abs(cosines * grid.extent_mm)[[rows, columns]].sum() > 0.2 * grid.spacing[axis]:
            return None
        bounds_mm = np.array([(slab.lower_mm, slab.upper_mm) for slab in structure.slabs])
        bounds = (bounds_mm - grid.centre @ structure.normal) / (cosines[axis] * grid.spacing[axis])
        lower, upper = np.sort(bounds + (grid.shape[axis] - 1) / 2, axis=1).T
        # A plane of unknown thickness takes the grid's.
        unknown = 0.5 * (lower == upper)
        vertices = grid.to_index(np.concatenate(structure.contours))[:, [rows, columns]]
        shape = (grid.shape[axis], grid.shape[rows], grid.shape[columns])
        return _View(axis, shape, vertices, lower - unknown, upper + unknown)


def _crossings(vertices: Points, structure: Structure, rows: int) -> tuple[NDArray[np.int64], Points]:
    """Where the edges cross whole rows: the line (slab × rows + row), and the column. Each line has an even count.

    An edge owns its lower end and not its upper one, so a keyhole's two coincident edges cancel.
    """
    sizes = np.array([len(contour) for contour in structure.contours])
    slab_sizes = [sum(map(len, slab.contours)) for slab in structure.slabs]
    following = np.arange(1, len(vertices) + 1)
    following[sizes.cumsum() - 1] -= sizes
    y, x = vertices.T
    row = np.clip(np.ceil(y), 0, rows).astype(np.int64)
    counts = np.abs(row[following] - row)
    if counts.sum() > MAX_CROSSINGS:
        raise InputError(f"The contours of “{structure.name}” are too intricate to fill.")
    start = np.repeat(np.arange(len(vertices)), counts)
    end = following[start]
    low, high = np.where(y[start] < y[end], (start, end), (end, start))
    crossed = row[low] + np.arange(len(start)) - (counts.cumsum() - counts)[start]
    at = x[low] + (crossed - y[low]) * (x[high] - x[low]) / (y[high] - y[low])
    return np.repeat(np.arange(len(slab_sizes)), slab_sizes)[start] * rows + crossed, at


def _parallel_occupancy(structure: Structure, view: _View) -> Voxels:
    slabs, (slices, rows, columns) = len(structure.slabs), view.shape
    lines, at = _crossings((view.vertices + 0.5) * (LINES_PER_ROW, 1) - (0.5, 0), structure, rows * LINES_PER_ROW)
    order = np.lexsort((at, lines))
    at = np.clip(at[order], 0, columns)
    column = at.astype(np.int64)
    # Entering adds cover from there on, and leaving takes it away; a running sum along the row gives the total.
    sign = np.tile([1 / LINES_PER_ROW, -1 / LINES_PER_ROW], len(at) // 2)
    cell = lines[order] // LINES_PER_ROW * (columns + 2) + column
    steps = np.zeros(slabs * rows * (columns + 2), dtype=np.float32)
    np.add.at(steps, cell, (sign * (column + 1 - at)).astype(np.float32))
    np.add.at(steps, cell + 1, (sign * (at - column)).astype(np.float32))
    areas = steps.reshape(slabs, rows, columns + 2).cumsum(axis=2)[:, :, :columns]
    centres = np.arange(slices)[:, None]
    overlap = np.maximum(np.minimum(view.upper, centres + 0.5) - np.maximum(view.lower, centres - 0.5), 0)
    filled = np.zeros(view.shape, dtype=np.float32)
    for index, slab in np.argwhere(overlap > 1e-5):
        filled[index] += float(overlap[index, slab]) * areas[slab]
    filled[filled < 1e-5] = 0
    return np.moveaxis(np.minimum(filled, 1, out=filled), 0, view.axis)


def _oblique_occupancy(structure: Structure, grid: Grid) -> Voxels:
    own = own_grid(structure, min(grid.spacing))
    to_own = own.patient_to_index @ grid.index_to_patient
    return np.asarray(ndimage.affine_transform(occupancy(structure, own), to_own, output_shape=grid.shape, order=1))


def _plane_axes(structure: Structure) -> Points:
    """The normal, then two unit vectors across it. For axial planes they are z, y and x."""
    normal = np.array(structure.normal)
    along_row = np.eye(3)[0 if abs(normal[0]) < 0.9 else 1]
    along_row = along_row - along_row @ normal * normal
    along_row /= np.linalg.norm(along_row)
    return np.array([normal, np.cross(normal, along_row), along_row])
