"""Motion as a field of nodes on the reference frame: where each point has gone, in mm along the array's axes."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.geometry import DisplacementField, Grid, Voxels
from isowarp.kernels.device import compiled
from isowarp.kernels.filtering import resize
from isowarp.kernels.sampling import displaced_indices, sample, transformed
from isowarp.kernels.transfers import MENU
from isowarp.registration.equations import Field
from isowarp.registration.fields import smallest_jacobian

NODE_SPACING_MM = 3.0
_MOST_NODES_IN_SLICE = 96**2


def node_grid(grid: Grid, most_in_volume: int = 64**3) -> Grid:
    """Nodes about 3 mm apart, or further if there would be too many. Thick slices keep their own."""
    spacing_mm = NODE_SPACING_MM
    while True:
        nearest = MENU[np.abs(np.log(MENU[:, None] * spacing_mm / grid.extent_mm)).argmin(0)]
        shape = np.minimum(nearest, grid.shape)
        if math.prod(shape) <= (_MOST_NODES_IN_SLICE if grid.is_planar else most_in_volume):
            return grid.resized(shape)
        spacing_mm *= 1.1


def spacing_of(grid: Grid) -> Any:
    return np.array(grid.spacing, np.float32)


def to_nodes(field: DisplacementField, nodes: Grid) -> Voxels:
    along_axes = field.displacement_mm @ np.array(nodes.direction, np.float32).T
    return resize(np.ascontiguousarray(np.moveaxis(along_axes, -1, 0)), nodes.shape)


def to_dense(field: Voxels, grid: Grid) -> DisplacementField:
    """The field at every voxel of the grid that the nodes span, in LPS."""
    axes: Any = np.array(grid.direction, np.float32).T
    return DisplacementField(np.asarray(_dense(field, axes, shape=grid.shape)), grid)


@compiled
def _dense(field: Any, axes: Array, *, shape: tuple[int, ...]) -> Array:
    return jnp.stack(transformed(axes, resize(field, shape)), -1)


@compiled
def inverse(field: Any, node_mm: Array) -> Field:
    """From the frame back to the reference. Half steps converge even where tissue has stretched to thrice its size."""

    def improve(_: Array, back: Field) -> Field:
        return (back - sample(field, displaced_indices(back, node_mm))) / 2

    back: Field = lax.fori_loop(0, 16, improve, -field)
    return back


def warp(values: Any, field: Any, voxel_mm: Array) -> Array:
    """`values`, read where the field sends each of their voxels. A frame's own field undoes its motion."""
    return sample(values, displaced_indices(resize(field, values.shape[-3:]), voxel_mm))


warped = compiled(warp)


@compiled
def field_at(field: Any, node_indices: Any) -> Array:
    return sample(field, node_indices)


@compiled
def folds(field: Any, node_mm: Array) -> Array:
    return smallest_jacobian(field, node_mm) <= 0
