"""Where the bone's contour points lie in the X-ray, and the point-to-plane steps that take them there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from isowarp.geometry import Matrix, Points, Voxels, apply_matrix
from isowarp.geometry.poses import from_twist
from isowarp.geometry.projection import Camera, unit
from isowarp.kernels.device import compiled
from isowarp.kernels.sampling import sample
from isowarp.xray.attenuation import Attenuation
from isowarp.xray.edges import interior, normalised_edges
from isowarp.xray.model import ROUGH_SAMPLES, SIDES, Level, Surface
from isowarp.xray.planes import Planes, Values, planes, solve_planes_robustly
from isowarp.xray.rendering import Beams, beams_of, integrate, is_whole, trace
from isowarp.xray.views import Window

CONTOUR_POINTS = 512
_REACH = 4
_PATCH = 2


class Comparison(NamedTuple):
    """One view at the present pose. Both images rise with attenuation. Places are (column, row) in their pixels."""

    drr: Float[Array, "side side"]
    xray: Float[Array, "side side"]
    valid: Float[Array, "side side"]
    """One where the X-ray was exposed and the CT holds the whole ray."""
    places: Float[Array, "points 2"]
    normals: Float[Array, "points 2"]
    """Unit vectors across the contour."""
    points_mm: Float[Array, "points 3"]
    gradients: Float[Array, "points 3"]
    beam: Float[Array, "3 4"]
    """`Camera.pixel_to_ray` for these images."""


Correspondences = Callable[[Comparison], tuple[Array, Array]]
"""Gives each contour point's place in the X-ray, (points, 2), and a weight from 0 to 1 for it, (points,)."""


@compiled
def match_patches(seen: Comparison) -> tuple[Array, Array]:
    """The default correspondences: slide a patch of the DRR's edges across the contour, to where it fits best."""
    ours, theirs = normalised_edges(jnp.stack([seen.drr, seen.xray]), seen.valid)

    def strip(image: Array, half: int) -> Array:
        across, along = np.arange(-half, half + 1.0)[:, None, None], np.array([-2.0, 0, 2])[:, None]
        column = seen.places[:, 0] + across * seen.normals[:, 0] - along * seen.normals[:, 1]
        row = seen.places[:, 1] + across * seen.normals[:, 1] + along * seen.normals[:, 0]
        return sample(image[:, None], [jnp.zeros_like(row), row, column])

    patch, band = strip(ours, _PATCH), strip(theirs, _PATCH + _REACH)
    slid = jnp.stack([band[:, start : start + 2 * _PATCH + 1] for start in range(2 * _REACH + 1)])
    axes = (-4, -3, -2)
    fits = (slid * patch).sum(axes) / jnp.sqrt(((slid**2).sum(axes) + 1) * ((patch**2).sum(axes) + 1))
    best = jnp.argmax(fits[1:-1], 0) + 1
    before, peak, after = (jnp.take_along_axis(fits, (best + step)[None], 0)[0] for step in (-1, 0, 1))
    between = jnp.clip((after - before) / jnp.maximum(4 * peak - 2 * before - 2 * after, 1e-3), -1, 1)
    return seen.places + (best - _REACH + between)[:, None] * seen.normals, jnp.maximum(peak, 0) ** 4


@dataclass(frozen=True, eq=False)
class Matcher:
    """A source of correspondences, and how the solver is to use it."""

    correspondences: Correspondences = match_patches
    side: int = SIDES[1]
    """The pixels across the images that it is given when it follows a pose alone."""
    model: dict[str, Any] | None = None
    """What a result records of the trained model behind it. A model sees far, so it follows the start alone."""


def follow_contours(
    level: Level,
    surface: Surface,
    windows: Sequence[Window],
    correspondences: Correspondences,
    poses: Sequence[Matrix],
    steps: int,
) -> list[Matrix]:
    """Take point-to-plane steps from each pose. A step of all poses is sent to the device before any is read back."""
    contours = [[contour_in(surface, window, pose) for window in windows] for pose in poses]
    for _ in range(steps):
        pending = [
            [
                _match(level, contour, window, pose, correspondences)
                for contour, window in zip(own, windows, strict=True)
            ]
            for own, pose in zip(contours, poses, strict=True)
        ]
        poses = [_step(matches, windows) @ pose for matches, pose in zip(pending, poses, strict=True)]
    return list(poses)


def contour_in(surface: Surface, window: Window, pose: Matrix) -> Surface:
    camera = window.camera.after(pose)
    column, row = np.clip(camera.project(surface.points_mm).round(), -1, len(window.image)).astype(int).T + 1
    return surface.contour(camera, np.pad(np.asarray(window.exposed), 1)[row, column] > 0, CONTOUR_POINTS)


_Match = tuple[Points, Points, Array, Array]


def _match(level: Level, contour: Surface, window: Window, pose: Matrix, correspondences: Correspondences) -> _Match:
    drr, valid = draw(level, window, pose)
    found, weights = correspondences(contour_seen(drr, window.image, valid, contour, window.camera, pose))
    return apply_matrix(pose, contour.points_mm), contour.normals @ pose[:3, :3].T, found, weights


def contour_seen(
    drr: Values, xray: Values, valid: Values, contour: Surface, camera: Camera, pose: Matrix
) -> Comparison:
    points, gradients = apply_matrix(pose, contour.points_mm), contour.normals @ pose[:3, :3].T
    places = camera.project(points)
    normals = unit(camera.project(points + gradients) - places)
    geometry: list[Values] = [places, normals, points, gradients, camera.pixel_to_ray]
    return Comparison(drr, xray, valid, *(part.astype(np.float32) for part in geometry))


def draw(level: Level, window: Window, pose: Matrix) -> tuple[Array, Array]:
    """`draw_whole`, for the CT at a pose."""
    camera = window.camera.after(pose)
    return draw_whole(level.volume, beams_of([camera]), level.samples(camera, ROUGH_SAMPLES), window.exposed)


@compiled
def draw_whole(volume: Attenuation, beams: Beams, samples: np.int32, exposed: Array | Voxels) -> tuple[Array, Array]:
    """A DRR, and where it can be compared with the X-ray."""
    rays = trace(volume, beams, (exposed.shape[0], exposed.shape[1]))
    # The window's own rim is no evidence either: points beyond it read the pixels on it.
    valid = interior(is_whole(volume, rays)[0] * jnp.pad(exposed[1:-1, 1:-1], 1))
    return integrate(volume, rays, samples)[0], valid


def _step(matches: Sequence[_Match], windows: Sequence[Window]) -> Matrix:
    pivot = np.mean([points.mean(0) for points, *_ in matches], 0)
    parts = [
        planes(points, gradients, window.camera.source_mm, window.camera.rays(np.asarray(found)), pivot)
        for (points, gradients, found, _), window in zip(matches, windows, strict=True)
    ]
    joined = Planes(*map(np.concatenate, zip(*parts, strict=True)))
    weights = np.concatenate([np.asarray(weights) for *_, weights in matches])
    if not (np.isfinite(joined.rows).all() and np.isfinite(weights).all()):
        return np.eye(4)
    return from_twist(solve_planes_robustly(joined, weights, windows[0].pixel_mm), pivot)
