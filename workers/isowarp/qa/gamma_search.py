"""Gamma's search: Gauss-Newton descents from a lattice of starts, in place of trying every place.

Offsets are in units of the distance to agreement, and residuals in units of the tolerance in value.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from isowarp.geometry import Image, Voxels
from isowarp.kernels.device import compiled
from isowarp.kernels.sampling import FlatVolume, sample_flat

CELL = 0.5
"""The space around a voxel is divided into cubes of this side, with a start in the middle of each."""
DAMPING = (0.0, 0.5, 2.0, 0.0)
"""For each step of a descent. The later ones are short, so as to settle on the creases between voxels."""
NARROWLY = 1.15
CHUNK = 4096
SIGNS = np.array(list(product((1, -1), repeat=3)), np.float32)


@dataclass(frozen=True, eq=False)
class Search:
    volume: FlatVolume
    voxels_per_unit: Array
    most: float
    steps: float

    @classmethod
    def over(cls, image: Image, distance_mm: float, most: float, steps: int | None) -> "Search":
        values = image.voxels if image.scanned is None else np.where(image.scanned, image.voxels, np.nan)
        voxels_per_unit = jnp.asarray((distance_mm / np.array(image.grid.spacing)).astype(np.float32))
        return cls(FlatVolume.of(values), voxels_per_unit, most, float(steps or 1e5))

    def least(self, points: Voxels) -> Voxels:
        """Gamma for columns of three indices, a value and a tolerance. Cubes too far away to better it are skipped."""
        best = np.full(points.shape[1], self.most, np.float32)
        for cubes in _shells(self.most):
            nearest = np.linalg.norm(cubes, axis=0)
            unsettled = np.flatnonzero(best > nearest.min())
            rows, which = np.nonzero(best[unsettled, None] > nearest)
            self._improve(best, points, unsettled[rows], cubes[:, which] + CELL / 2, mirrored=True)
        # In a noisy image the most promising start can mislead, so a voxel that narrowly fails gets them all.
        starts = np.hstack([signs[:, None] * (cubes + CELL / 2) for signs in SIGNS for cubes in _shells(1.0)])
        rows, which = np.nonzero(np.outer((best > 1) & (best < NARROWLY), np.ones(starts.shape[1], bool)))
        self._improve(best, points, rows, starts[:, which], mirrored=False)
        return best

    def _improve(self, best: Voxels, points: Voxels, rows: NDArray[np.intp], starts: Voxels, *, mirrored: bool) -> None:
        if not rows.size:
            return
        tasks = np.pad(np.vstack([points[:, rows], starts]), [(0, 0), (0, -len(rows) % CHUNK)], mode="edge")
        found = [
            _descend(
                self.volume,
                jnp.asarray(tasks[:, at : at + CHUNK]),
                self.voxels_per_unit,
                self.steps,
                8 if mirrored else 1,
            )
            for at in range(0, len(rows), CHUNK)
        ]
        np.fmin.at(best, rows, np.concatenate(found)[: len(rows)])


@cache
def _shells(most: float) -> list[Voxels]:
    """The inner corners of one octant's cubes, grouped by their distance."""
    corners = np.array(list(product(np.arange(0, most, CELL), repeat=3)), np.float32).T
    ranks = np.linalg.norm(corners, axis=0) // CELL
    return [corners[:, ranks == rank] for rank in np.unique(ranks) if rank * CELL < most]


class _Probe(NamedTuple):
    """The evaluated image at an offset, and its slope there."""

    offset: Array
    residual: Array
    slope: Array

    def advanced(self, damping: Array | float) -> tuple[Array, Array]:
        """The y with the least |y|² + damping·|y − x|² + (residual + slope·(y − x))², and that least value."""
        x, slope, weight = self.offset, self.slope, 1 + damping
        miss = self.residual - _dot(slope, x) / weight
        pull = miss / (weight + _dot(slope, slope))
        return jnp.nan_to_num(x * damping / weight - slope * pull), _dot(x, x) * damping / weight + weight * miss * pull


def _dot(first: Array, second: Array) -> Array:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def _probe(volume: FlatVolume, tasks: Array, voxels_per_unit: Array, offset: Array) -> _Probe:
    places, value, tolerance = tasks[:3], tasks[3], tasks[4]
    scale, last = voxels_per_unit[:, None], (volume.shape - 1).astype(jnp.float32)[:, None]
    # Offsets stay between the outermost centres, unless the voxel itself lies in the half voxel beyond them.
    lowest, highest = jnp.minimum(-places, 0) / scale, jnp.maximum(last - places, 0) / scale
    offset = jnp.clip(offset, lowest, highest)
    position = jnp.clip(places + offset * scale, 0, last)
    cell = jnp.minimum(jnp.floor(position), jnp.maximum(last - 1, 0))
    offset, cell, share = lax.optimization_barrier((offset, cell, position - cell))
    values = lax.optimization_barrier(
        [
            sample_flat(*volume, [cell[a] + corner[a] for a in range(3)], nearest=True)
            for corner in product((0, 1), repeat=3)
        ]
    )

    def blended(corners: list[Array], axis: int) -> list[Array]:
        return [low + (high - low) * share[axis] for low, high in zip(corners[::2], corners[1::2], strict=True)]

    slopes: list[list[Array]] = []
    for axis in (2, 1, 0):
        differences = [high - low for low, high in zip(values[::2], values[1::2], strict=True)]
        slopes = [differences, *(blended(slope, axis) for slope in slopes)]
        values = blended(values, axis)
    slope = jnp.stack([along for (along,) in slopes]) * scale / tolerance
    residual = (values[0] - value) / tolerance
    # On the image's face, a slope that leads outwards is of no use, and the descent must do without it.
    downhill = slope * (_dot(slope, offset) - residual)
    blocked = ((downhill < 0) & (lowest > -1e-3) & (offset < 1e-3)) | (
        (downhill > 0) & (highest < 1e-3) & (offset > -1e-3)
    )
    return _Probe(offset, *lax.optimization_barrier((residual, jnp.where(blocked, 0, slope))))


@compiled
def _descend(volume: FlatVolume, tasks: Array, voxels_per_unit: Array, steps: float, images: int) -> Array:
    """The least index on a path from the most promising of a start's first `images` mirror images."""

    def probe(offset: Array) -> _Probe:
        return _probe(volume, tasks, voxels_per_unit, offset)

    def better(old: tuple[Array, Array], offset: Array, score: Array) -> tuple[Array, Array]:
        return jnp.where(score < old[1], offset, old[0]), jnp.fmin(score, old[1])

    def try_start(image: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        return better(best, *probe(jnp.asarray(SIGNS)[image][:, None] * tasks[5:]).advanced(0.25))

    def step(
        state: tuple[Array, tuple[Array, Array]], damping: Array
    ) -> tuple[tuple[Array, tuple[Array, Array]], None]:
        here = probe(state[0])
        best = better(state[1], here.offset, here.residual**2 + _dot(here.offset, here.offset))
        return (here.advanced(damping)[0], best), None

    nothing = jnp.zeros_like(tasks[:3]), jnp.full_like(tasks[0], jnp.inf)
    start, _ = lax.fori_loop(0, images, try_start, nothing)
    (_, (offset, _)), _ = lax.scan(step, (start, nothing), jnp.array(DAMPING))

    # The best place lies between two of the distances that count.
    distance = jnp.maximum(jnp.sqrt(_dot(offset, offset)), 1e-9)
    whole = jnp.floor(distance * steps)
    radii = jnp.stack([0 * whole, whole, whole + 1]) / steps
    own, inner, outer = lax.map(lambda radius: probe(offset * (radius / distance)).residual, radii)
    # Where the residual changes its sign between them, it nearly vanishes somewhere else at the outer distance.
    outer = jnp.where(inner * outer < 0, jnp.minimum(jnp.abs(outer), 0.5 / steps), outer)
    return jnp.sqrt(jnp.fmin(own**2, jnp.fmin(radii[1] ** 2 + inner**2, radii[2] ** 2 + outer**2)))
