"""The one pyramid. Its shapes come from a short menu, so a new patient reuses the programs compiled for others."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float
from numpy.typing import ArrayLike

from isowarp.errors import InputError
from isowarp.geometry import Grid, Landmarks, Matrix, Points, Shape, apply_matrix
from isowarp.kernels.device import is_accelerator
from isowarp.kernels.transfers import MENU
from isowarp.registration.scan import Scan

MOST_WORKING_VOXELS = 7_100_000
TIGHT_MARGIN_MM = 2.0
NO_OVERLAP = "The images do not overlap: no anatomy was found that both of them show."


class Anchors(NamedTuple):
    """Landmark pairs in mm along the fixed grid's axes, from its outer corner. Padding rows have no weight."""

    position_mm: Float[Array, "3 pair"]
    displacement_mm: Float[Array, "3 pair"]
    """What the field should be there, after the linear stage."""
    weight: Float[Array, " pair"]


class Level(NamedTuple):
    """Both images at one resolution, each on its own grid of the same shape. Channels are what a data term compares."""

    fixed: Float[Array, "channel z y x"]
    moving: Float[Array, "channel z y x"]
    fixed_weight: Float[Array, "z y x"]
    moving_weight: Float[Array, "z y x"]
    fixed_to_moving_index: Float[Array, "4 4"]
    """The linear stage, from voxel indices to voxel indices."""
    spacing_mm: Float[Array, "3"]
    scale_mm: Float[Array, ""]
    """The level's nominal resolution, against which steps and weights are set."""
    anchors: Anchors | None = None

    def node_spacing_mm(self, nodes: Sequence[int]) -> Array:
        """The spacing of a grid of this shape that spans the level."""
        return self.spacing_mm * np.divide(self.fixed_weight.shape, nodes).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Pair:
    """Both scans on working grids, and the linear transform that places one on the other."""

    fixed: Scan
    moving: Scan
    fixed_to_moving: Matrix
    scale_mm: float
    landmarks: Landmarks | None = None

    @property
    def grid(self) -> Grid:
        return self.fixed.grid

    def index_matrix(self, fixed_to_moving: Matrix) -> Any:
        """Left on the host: a compiled program takes it from there faster than `jnp.asarray` would."""
        return (self.moving.grid.patient_to_index @ fixed_to_moving @ self.grid.index_to_patient).astype(np.float32)

    def anchors(self) -> Anchors | None:
        if self.landmarks is None:
            return None
        targets = apply_matrix(np.linalg.inv(self.fixed_to_moving), self.landmarks.moving_mm)
        start, end = ((self.grid.to_index(p) + 0.5) * self.grid.spacing for p in (self.landmarks.fixed_mm, targets))
        rows = np.c_[start, end - start, np.ones(len(start))]
        columns = jnp.asarray(np.pad(rows, [(0, -len(rows) % 64), (0, 0)]).T.astype(np.float32))
        return Anchors(columns[:3], columns[3:6], columns[6])

    def node_grid(self, every: int = 2) -> Grid:
        """The grid of a field with a node about every so many voxels; thick slices each keep their own nodes."""
        strides = [
            max(k for k in range(1, every + 1) if k == 1 or (size % k == 0 and (k - 0.5) * mm <= every * self.scale_mm))
            for size, mm in zip(self.grid.shape, self.grid.spacing, strict=True)
        ]
        return self.grid.resized(np.divide(self.grid.shape, strides))


def build_pyramid(
    fixed: Scan,
    moving: Scan,
    fixed_to_moving: Matrix,
    scales_mm: Sequence[float],
    *,
    margin_mm: float,
    shapes: Sequence[Shape] | None = None,
    tight: bool = False,
) -> list[Pair]:
    """One pair for each scale, coarse to fine, covering the anatomy that both scans show plus a margin.

    `tight` leaves out the air around the anatomy, which only levels that still move the skin far have a use for.
    """
    fixed_box, moving_box = pair_boxes(fixed, moving, fixed_to_moving, margin_mm, tight=tight)
    shapes = shapes or [working_shape(fixed_box, scale_mm) for scale_mm in scales_mm]

    def levels(scan: Scan, box: Grid) -> list[Scan]:
        """Each is made from the next finer one, which is cheaper than from the scan."""
        return [scan := scan.on(working_grid(box, shape)) for shape in reversed(shapes)][::-1]

    # An accelerator works on its own, and a thread would only slow the launches.
    with ThreadPoolExecutor(2) as pool:
        scans = (map if is_accelerator() else pool.map)(levels, (fixed, moving), (fixed_box, moving_box))
        both = zip(*scans, scales_mm, strict=True)
    return [Pair(ours, other, fixed_to_moving, scale_mm) for ours, other, scale_mm in both]


def pair_boxes(
    fixed: Scan, moving: Scan, fixed_to_moving: Matrix, margin_mm: float, *, tight: bool = False
) -> tuple[Grid, Grid]:
    """The part of each scan's grid that a pyramid covers."""
    fixed_box = shared_box(fixed, moving, fixed_to_moving, margin_mm, tight=tight)
    # Both boxes get the same number of voxels, so a wide margin around a thin slab would blur the moving image.
    margins_mm = np.minimum(margin_mm, 0.15 * fixed_box.extent_mm)
    moving_box = _box_around(apply_matrix(fixed_to_moving, fixed_box.corners), moving.grid, margins_mm)
    if tight and moving.core:
        moving_box = _box_around(moving.core.corners, moving_box, TIGHT_MARGIN_MM)
    return fixed_box, moving_box


def working_shape(box: Grid, scale_mm: float) -> Shape:
    """The menu's shape for a resolution. An axis that is already that coarse keeps its own slices, and is padded."""

    def size(count: int, extent_mm: float) -> int:
        if count == 1:
            return 1
        wanted = extent_mm / scale_mm
        nearest = MENU[np.argmin(np.abs(np.log(MENU / wanted)))]
        return int(min(nearest, MENU[min(int(np.searchsorted(MENU, count)), len(MENU) - 1)]))

    extent_mm, mean_mm = box.extent_mm, math.prod(box.extent_mm) ** (1 / 3)
    # On coarse levels a head or a lung gets a cube, which leaves one step of the menu between patients, not three.
    if scale_mm > 1.5 * max(box.spacing) and np.abs(np.log(extent_mm / mean_mm)).max() < math.log(1.25):
        extent_mm = np.full(3, mean_mm)
    z, y, x = map(size, box.shape, extent_mm)
    return (z, y, x)


def working_grid(box: Grid, shape: ArrayLike) -> Grid:
    """The box in so many voxels. An axis that has fewer keeps them as they are, and gains empty ones at its end."""
    filled = box.resized(np.minimum(box.shape, shape))
    return Grid(shape, filled.spacing, filled.origin, box.direction, box.frame_of_reference)


def shared_box(fixed: Scan, moving: Scan, fixed_to_moving: Matrix, margin_mm: float, *, tight: bool = False) -> Grid:
    if tight and fixed.core:
        box = _box_around(fixed.core.corners, fixed.grid, TIGHT_MARGIN_MM)
    else:
        box = _box_around(fixed.focus_corners(), fixed.grid, margin_mm / 2)
    return _box_around(apply_matrix(np.linalg.inv(fixed_to_moving), moving.grid.corners), box, margin_mm)


def _box_around(points: Points, grid: Grid, margin_mm: float | Points) -> Grid:
    """The part of a grid around some points."""
    indices, margin = grid.to_index(points), margin_mm / np.array(grid.spacing)
    start = np.maximum(np.floor(indices.min(0) + 0.501 - margin), 0).astype(int)
    stop = np.minimum(np.ceil(indices.max(0) + 0.499 + margin), grid.shape).astype(int)
    if (stop - start < np.minimum(grid.shape, 2)).any():
        raise InputError(NO_OVERLAP)
    return grid.cropped(tuple(map(slice, start, stop)))
