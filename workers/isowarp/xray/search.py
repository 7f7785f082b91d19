"""The search over many starts: a coarse DRR for each of a lattice of turns, correlated at every shift at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from isowarp.geometry import Matrix, Points, Voxels
from isowarp.geometry.poses import about, from_twist
from isowarp.geometry.projection import unit
from isowarp.kernels.device import compiled
from isowarp.settings.xray import Locating
from isowarp.xray.attenuation import Attenuation
from isowarp.xray.edges import interior, normalised_edges
from isowarp.xray.model import ROUGH_SAMPLES, SIDES, Level
from isowarp.xray.rendering import Beams, integrate, is_whole, trace
from isowarp.xray.views import View, Window

Numbers = NDArray[np.intp]

REACH = 16
"""The largest shift, in the search's pixels."""
_LATTICE_DEGREES = 9.0
_ROUNDS = ((15.0, 6), (30.0, 8), (np.inf, 12))
"""Each round's largest turn in degrees, and the number of starts that it offers."""
_FRAMES = 16
_PLACES = 512
_LEADING = 4000
_APART_PIXELS = 2.5


@dataclass(frozen=True, eq=False)
class Starts:
    poses: list[Matrix]
    """The most promising first."""
    views: list[View]
    """Each with the polarity that matched best."""
    tried: int


def widening_search(
    level: Level,
    readings: Sequence[tuple[View, View]],
    boxes: Sequence[Points],
    start: Matrix,
    targets_mm: Points,
    settings: Locating,
) -> Iterator[Starts]:
    """The best distinct poses at any allowed shift from `start`, for ever larger turns, until the caller is content.

    `targets_mm` are already placed by `start`.
    """
    pivot = targets_mm.mean(0)
    lever_mm = 0.8 * np.linalg.norm(targets_mm - pivot, axis=1).mean()
    finest_mm = max(settings.search_mm / REACH, 0.7 * level.voxel_mm)
    pairs = [
        [view.window(box, pivot, SIDES[0], finest_mm, REACH) for view in pair]
        for pair, box in zip(readings, boxes, strict=True)
    ]
    windows = [pair[0] for pair in pairs]
    pixel_mm = min(window.pixel_mm for window in windows)
    turns, shifts = _turns(settings.search_degrees), _shifts(windows, pivot, pixel_mm, settings.search_mm)
    cells = [_cells(window, pivot, shifts) for window in windows]
    maps = np.empty((len(pairs), len(turns), 2, (2 * REACH + 1) ** 2), np.float32)
    done = 0
    for degrees, count in _ROUNDS:
        upto = int(np.count_nonzero(np.linalg.norm(turns, axis=1) <= np.radians(degrees)))
        if upto == done:
            return
        pending = [_correlate_all(level, pair, start, turns[done:upto], pivot) for pair in pairs]
        for scores, chunks in zip(maps, jax.device_get(pending), strict=True):
            scores[done:upto] = np.concatenate(chunks)[: upto - done].reshape(upto - done, 2, -1)
        done = upto
        polarities = maps[:, :done].max((1, 3)).argmax(1)
        views = [pair[polarity] for pair, polarity in zip(readings, polarities, strict=True)]
        turn, shift = _ranked([maps[view, :done, polarity] for view, polarity in enumerate(polarities)], cells)
        twists = np.column_stack([turns[turn], shifts[shift]])
        chosen = _distinct(twists * np.repeat([lever_mm, 1], 3), _APART_PIXELS * pixel_mm, count)
        yield Starts([from_twist(twists[index], pivot) @ start for index in chosen], views, done * len(shifts))


def _ranked(maps: Sequence[Voxels], cells: Sequence[Numbers]) -> tuple[Numbers, Numbers]:
    """The turn and the shift of the best sums over the views, the best first."""
    # No shift scores more than its best turn in each view, so most shifts need no closer look.
    places = np.argsort(-np.sum([scores.max(0)[at] for scores, at in zip(maps, cells, strict=True)], 0))[:_PLACES]
    costs = -np.sum([scores[:, at[places]] for scores, at in zip(maps, cells, strict=True)], 0).ravel()
    leading = np.argpartition(costs, min(_LEADING, len(costs) - 1))[:_LEADING]
    turn, place = np.divmod(leading[np.argsort(costs[leading])], len(places))
    return turn, places[place]


def _turns(degrees: float) -> Points:
    """Rotation vectors on a body-centred lattice, which covers a ball with the fewest points. Small ones first."""
    step = min(_LATTICE_DEGREES, degrees)
    reach = int(degrees / _LATTICE_DEGREES) + 2
    corners = np.indices([2 * reach + 1] * 3).reshape(3, -1).T - reach
    lattice = np.vstack([corners, corners + 0.5]) * step
    within = np.unique(lattice[np.linalg.norm(lattice, axis=1) <= degrees], axis=0)
    return np.asarray(np.radians(within[np.argsort(np.linalg.norm(within, axis=1), kind="stable")]))


def _shifts(windows: Sequence[Window], pivot_mm: Points, step_mm: float, reach_mm: float) -> Points:
    """A lattice along the directions that some view can see. Depth in one view is left to the solvers."""
    rays = unit(np.array([pivot_mm - window.camera.source_mm for window in windows]))
    seen, axes = np.linalg.eigh(len(rays) * np.eye(3) - rays.T @ rays)
    axes = axes[:, seen > 0.02]
    reach = int(reach_mm / step_mm)
    lattice = (np.indices([2 * reach + 1] * axes.shape[1]).reshape(axes.shape[1], -1).T - reach) * step_mm
    return np.asarray(lattice[np.einsum("ij,ij->i", lattice, lattice) <= reach_mm**2] @ axes.T)


def _cells(window: Window, pivot_mm: Points, shifts_mm: Points) -> Numbers:
    offsets = window.camera.project(pivot_mm + shifts_mm) - window.camera.project(pivot_mm)
    column, row = np.clip(offsets.round().astype(int) + REACH, 0, 2 * REACH).T
    return np.asarray(row * (2 * REACH + 1) + column)


def _distinct(ranked: Points, apart: float, count: int) -> list[int]:
    chosen: list[int] = []
    free = np.ones(len(ranked), bool)
    while free.any() and len(chosen) < count:
        chosen.append(int(free.argmax()))
        free &= np.linalg.norm(ranked - ranked[chosen[-1]], axis=1) > apart
    return chosen


def _correlate_all(level: Level, pair: Sequence[Window], start: Matrix, turns: Points, pivot_mm: Points) -> list[Array]:
    window, images = pair[0], tuple(one.image for one in pair)
    padded = np.resize(turns, (-(-len(turns) // _FRAMES) * _FRAMES, 3))
    undone = np.linalg.inv([about(pivot_mm, turn) @ start for turn in Rotation.from_rotvec(padded).as_matrix()])
    beams = (undone[:, :3] @ np.vstack([window.camera.pixel_to_ray, (0, 0, 0, 1)])).astype(np.float32)
    samples = level.samples(window.camera.after(start), ROUGH_SAMPLES)
    chunks = beams.reshape(-1, _FRAMES, 3, 4)
    return [_correlate(level.volume, chunk, samples, images, window.exposed) for chunk in chunks]


@compiled
def _correlate(
    volume: Attenuation, beams: Beams, samples: np.int32, images: tuple[Array, ...], exposed: Array
) -> Array:
    """For each beam and image, the sum of products of their edges, with the DRR shifted by up to `REACH` each way."""
    rays = trace(volume, beams, (exposed.shape[0], exposed.shape[1]))
    drawn = normalised_edges(integrate(volume, rays, samples), interior(is_whole(volume, rays)))
    seen = normalised_edges(jnp.stack(images), interior(exposed))
    products = jnp.fft.rfft2(seen) * jnp.conj(jnp.fft.rfft2(drawn))[:, None]
    scores = jnp.fft.irfft2(products[:, :, 0] + products[:, :, 1], exposed.shape)
    return jnp.roll(scores, (REACH, REACH), (2, 3))[..., : 2 * REACH + 1, : 2 * REACH + 1]
