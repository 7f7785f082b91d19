"""Known deformations, as fields of shape (3, *grid.shape) in mm along the array's axes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline

from isowarp.geometry import Grid, Mask, Points, Voxels
from isowarp.kernels.filtering import separable
from isowarp.kernels.layers import Layer
from isowarp.registration.anatomy import coarsened

POSTERIOR, SUPERIOR = np.array([0.0, 1, 0]), np.array([0.0, 0, 1])
RECTUM_RADIUS_MM, BLADDER_RADIUS_MM = 12.0, 22.0
WALL_MM = 11.0
"""Between the structure and what swells. Few of the structure's voxels move far enough to change their volume."""
WAVELENGTH_MM = 90.0
FLOW_STEPS = 4


def random_bspline(grid: Grid, spacing_mm: float, deviation_mm: float, random: np.random.Generator) -> Voxels:
    """The cubic B-spline through normally distributed displacements on a lattice, which is placed at random."""
    matrices = []
    for size, mm in zip(grid.shape, grid.spacing, strict=True):
        # Two spare points at each end keep the spline's end conditions away from the image.
        count = int(size * mm / spacing_mm) + 6
        positions = 2 + random.random() + np.arange(size) * mm / spacing_mm
        matrices.append(make_interp_spline(np.arange(count), np.eye(count), bc_type="natural")(positions))
    points = random.normal(0, deviation_mm, (3, *(matrix.shape[1] for matrix in matrices)))
    return separable(points.astype(np.float32), [matrix.astype(np.float32) for matrix in matrices])


@dataclass(frozen=True)
class Filling:
    """A mixture of flows, and the mean displacement that it gives the structure in the end."""

    name: str
    mean_mm: float
    rectum: float
    bladder: float
    residual: float


FILLINGS = (
    Filling("rectal filling", 4.3, rectum=1, bladder=0, residual=0.1),
    Filling("bladder filling", 3.2, rectum=0, bladder=1, residual=0.1),
    Filling("average motion", 1.5, rectum=-0.4, bladder=1, residual=0.3),
    Filling("residual motion", 0.6, rectum=0, bladder=0, residual=1),
)
"""The paper's four patterns and their sizes."""


def organ_filling(grid: Grid, region: Mask, filling: Filling, share: float, random: np.random.Generator) -> Voxels:
    """From the filled state back to the scan, at a `share` of the whole motion.

    A tube behind the structure and a ball above it swell, and push the tissue aside as an ideal fluid would move:
    with no change of volume outside them. The residual motion is a sum of shear waves, which keep volume too.
    """
    nodes = coarsened(grid, 4.0)
    weights = Layer(region.astype(np.float32), grid).on(nodes).values.ravel()
    points = nodes.points().reshape(-1, 3)
    inside = points[weights > weights.max() / 2]
    flows = [_rectum(inside), _bladder(inside), _waves(random)]
    amounts = (filling.rectum, filling.bladder, filling.residual)
    parts = [(amount / _mean_length(flow(inside)), flow) for amount, flow in zip(amounts, flows, strict=True) if amount]

    def displacement(start: Points, duration: float) -> Points:
        def step(at: Points) -> Points:
            return np.asarray(-duration / FLOW_STEPS * sum(amount * flow(at) for amount, flow in parts))

        end = start
        for _ in range(FLOW_STEPS):
            end = end + step(end + step(end) / 2)
        return end - start

    duration = wanted_mm = share * filling.mean_mm
    for _ in range(3):
        duration *= wanted_mm / _mean_length(displacement(inside, duration))
    along_axes = np.array(grid.direction) @ displacement(points, duration).T
    return Layer(along_axes.reshape(3, *nodes.shape).astype(np.float32), nodes).on(grid, cubic=True).values


def _mean_length(vectors: Points) -> float:
    return float(np.linalg.norm(vectors, axis=1).mean())


def _beside(inside: Points, direction: Points, gap_mm: float) -> Points:
    centre = inside.mean(0)
    return np.asarray(centre + (((inside - centre) @ direction).max() + gap_mm) * direction)


def _source(offsets: Points, radius_mm: float, dimensions: int) -> Points:
    """The flow from a source of this radius, which falls off just so that it has no divergence outside it."""
    power = (np.linalg.norm(offsets, axis=1, keepdims=True) / radius_mm) ** dimensions
    return np.asarray(offsets / (1 + power**4) ** 0.25)


def _rectum(inside: Points) -> Callable[[Points], Points]:
    centre = _beside(inside, POSTERIOR, RECTUM_RADIUS_MM + WALL_MM)

    def flow(points: Points) -> Points:
        height = np.outer((points - centre) @ SUPERIOR, SUPERIOR)
        swelling = np.exp(-0.5 * (height**2).sum(1, keepdims=True) / 30**2)
        return np.asarray(swelling * _source(points - centre - height, RECTUM_RADIUS_MM, 2))

    return flow


def _bladder(inside: Points) -> Callable[[Points], Points]:
    centre = _beside(inside, 0.8 * SUPERIOR - 0.6 * POSTERIOR, BLADDER_RADIUS_MM + 1.5 * WALL_MM)
    return lambda points: _source(points - centre, BLADDER_RADIUS_MM, 3)


def _waves(random: np.random.Generator) -> Callable[[Points], Points]:
    directions = random.normal(size=(6, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    across, phases = np.cross(directions, random.normal(size=(6, 3))), random.uniform(0, 2 * np.pi, 6)
    return lambda points: np.sin(points @ directions.T * (2 * np.pi / WAVELENGTH_MM) + phases) @ across
