"""Digitally reconstructed radiographs: line integrals of attenuation, batched and differentiable."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float
from numpy.typing import NDArray

from isowarp.geometry import Grid
from isowarp.geometry.projection import Camera
from isowarp.kernels.device import compiled
from isowarp.kernels.sampling import transformed
from isowarp.xray.attenuation import WATER_PER_MM, Attenuation
from isowarp.xray.marching import SAMPLES_AT_ONCE, interpolate, ray_sums, reader

Beams = Float[Array, "frames 3 4"] | NDArray[np.float32]
"""`Camera.pixel_to_ray` for each frame."""

_CUT_TISSUE = 0.4
_GRAZING = np.array([0.2, 0.2, 0.8], np.float32)
"""The sine of the angle to each face below which a ray runs along it. The last faces are the scan's ends."""


class Rays(NamedTuple):
    """The part of each pixel's ray that lies in a volume. Arrays end in (frames, columns, rows)."""

    entry: Array
    span: Array
    """From the entry to the exit; both are in the volume's indices."""
    length_mm: Array


def beams_of(cameras: Sequence[Camera]) -> NDArray[np.float32]:
    return np.array([camera.pixel_to_ray for camera in cameras], np.float32)


def trace(volume: Attenuation, beams: Beams, shape: tuple[int, int]) -> Rays:
    """Clip the rays of images of (rows, columns) pixels to the volume's outer faces."""
    column, row = (lax.broadcasted_iota(jnp.float32, (1, shape[1], shape[0]), axis) for axis in (1, 2))
    parts = jnp.moveaxis(jnp.asarray(beams), 0, -1)[..., None, None]
    heading_mm = parts[:, 0] * column + parts[:, 1] * row + parts[:, 2]
    heading = jnp.stack(transformed(volume.patient_to_index[:, :3], heading_mm))
    source = jnp.stack(transformed(volume.patient_to_index, parts[:, 3]))
    top = volume.shape.reshape(3, 1, 1, 1) - 1.5
    safe = jnp.where(jnp.abs(heading) < 1e-9, 1e-9, heading)
    low, high = (0.5 - source) / safe, (top - source) / safe
    near, far = jnp.minimum(low, high), jnp.maximum(low, high)
    enter = jnp.maximum(jnp.maximum(near[0], near[1]), jnp.maximum(near[2], 0))
    leave = jnp.minimum(jnp.minimum(far[0], far[1]), far[2])
    hits = leave > enter

    def index(depth: Array) -> Array:
        # Written so that NaN becomes a valid index: the march trusts them.
        position = source + depth * heading
        return jnp.where(hits & (position > 0.25), jnp.minimum(position, top + 0.25), 0.25)

    speed = jnp.sqrt(heading_mm[0] ** 2 + heading_mm[1] ** 2 + heading_mm[2] ** 2)
    return Rays(index(enter), index(leave) - index(enter), jnp.where(hits, (leave - enter) * speed, 0))


def integrate(volume: Attenuation, rays: Rays, samples: ArrayLike) -> Float[Array, "frames rows columns"]:
    """The midpoint rule, with the samples rounded up to whole rounds of the march."""
    count = -(-jnp.asarray(samples, jnp.int32) // SAMPLES_AT_ONCE) * SAMPLES_AT_ONCE
    step = rays.span / count
    sums: Array = ray_sums(volume.words, volume.shape, jnp.concatenate([rays.entry + step / 2, step]), count)
    return (sums * rays.length_mm * (WATER_PER_MM / count)).swapaxes(1, 2)


def is_whole(volume: Attenuation, rays: Rays) -> Array:
    """False where the scan's own edge shows: for a ray that leaves through tissue, on a face that it runs along.

    The patient goes on there, and the scan does not. A cut that rays cross steeply takes away only a smooth layer.
    """
    ends = jnp.stack([rays.entry, rays.entry + rays.span], 1)
    values, _ = interpolate(reader(volume.words), list(volume.shape), list(ends))
    per_mm = jnp.sqrt((volume.patient_to_index[:, :3] ** 2).sum(1))
    grazes = jnp.abs(rays.span) < (_GRAZING * per_mm).reshape(3, 1, 1, 1) * rays.length_mm
    on_face = (ends < 0.51) | (ends > volume.shape.reshape(3, 1, 1, 1, 1) - 1.51)
    return ~((values > _CUT_TISSUE) & (on_face & grazes[:, None]).any(0)).any(0).swapaxes(1, 2)


def project(volume: Attenuation, beams: Beams, samples: ArrayLike, *, shape: tuple[int, int]) -> Array:
    """One image for each beam. JAX can differentiate it once by `beams`, forwards or backwards."""
    return integrate(volume, trace(volume, beams, shape), samples)


project_compiled = compiled(project)


def moved(beams: Beams, twist: Float[Array, "6"], pivot_mm: ArrayLike) -> Array:
    """The beams that show the volume after a small `poses.from_twist`. Exact in the first derivative at zero."""
    directions, source = jnp.asarray(beams)[..., :3].swapaxes(1, 2), jnp.asarray(beams)[..., 3]
    source = source - twist[3:] - jnp.cross(twist[:3], source - pivot_mm)
    return jnp.concatenate([(directions - jnp.cross(twist[:3], directions)).swapaxes(1, 2), source[..., None]], -1)


def samples_for(grid: Grid, camera: Camera, per_voxel: float = 1.0) -> int:
    """How many samples a ray through the middle of the grid needs."""
    heading = np.abs(grid.to_index(camera.source_mm) - grid.to_index(grid.centre))
    voxels = np.linalg.norm(heading) / np.max(heading / grid.shape)
    return max(int(per_voxel * voxels), 16)
