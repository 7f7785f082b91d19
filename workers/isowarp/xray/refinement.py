"""Refinement on intensities: Gauss-Newton steps on the local correlation of the DRR's edges with the X-ray's.

Around each pixel the X-ray's edges are taken as the DRR's times an unknown gain, plus noise of unknown size. The
likeliest pose then weighs each neighbourhood by how well it fits, so a tool or a gas bubble loses its say by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from isowarp.geometry import Matrix, Points, apply_matrix
from isowarp.geometry.poses import from_twist, separation_mm
from isowarp.kernels.device import compiled
from isowarp.xray.attenuation import Attenuation
from isowarp.xray.edges import edges, faintest, interior, local_product
from isowarp.xray.model import ROUGH_SAMPLES, Level, Model
from isowarp.xray.planes import solve_damped
from isowarp.xray.rendering import Beams, beams_of, integrate, is_whole, moved, project, trace
from isowarp.xray.views import Window

TILES = 4
"""Sums are kept apart for this many tiles each way. How they disagree gives the uncertainty."""
_SOFT_TISSUE_WEIGHT = 0.1
_BEST_FIT = 0.9
_SETTLED_PIXELS = 0.02


class Sums(NamedTuple):
    """For each tile of one view."""

    curvature: Array
    force: Array
    edges: Array
    """How many pixels of bone edges the DRR shows."""
    agreement: Array
    """The sum of the local correlation over those."""
    evidence: Array
    """The sum of the local log-likelihood ratio over those."""


@dataclass(frozen=True, eq=False)
class Fit:
    pose: Matrix
    pivot_mm: Points
    """What the sums' twists turn about."""
    sums: Sums
    """As NumPy arrays, with a first axis for the views."""

    @property
    def evidence(self) -> float:
        return float(self.sums.evidence.sum())

    @property
    def agreements(self) -> Points:
        """For each view, the mean local correlation on the bone's edges."""
        return np.asarray(self.sums.agreement.sum(1) / np.maximum(self.sums.edges.sum(1), 1e-9), np.float64)


def refine(
    model: Model, level: Level, windows: Sequence[Window], poses: Sequence[Matrix], targets_mm: Points, steps: int
) -> list[Fit]:
    """Refine each pose until it settles. With no steps, only measure it."""
    pixel_mm = windows[0].pixel_mm
    fits: dict[int, Fit] = {}
    moving = dict(enumerate(poses))
    for _ in range(max(steps, 1)):
        centre = targets_mm.mean(0)
        pending = {key: [_sums(model, level, w, pose, centre) for w in windows] for key, pose in moving.items()}
        for key, parts in jax.device_get(pending).items():
            pose = moving.pop(key)
            pivot = apply_matrix(pose, centre)
            sums = _turned(Sums(*(np.array(part, np.float64) for part in zip(*parts, strict=True))), pose)  # type: ignore[arg-type]
            twist = solve_damped(sums.curvature.sum((0, 1)), sums.force.sum((0, 1)))
            step_mm = separation_mm(from_twist(twist, pivot) @ pose, pose, targets_mm)
            if steps:
                pose = from_twist(twist * min(1, 4 * pixel_mm / max(step_mm, 1e-9)), pivot) @ pose
            fits[key] = Fit(pose, pivot, sums)
            if step_mm > _SETTLED_PIXELS * pixel_mm:
                moving[key] = pose
    return [fits[key] for key in range(len(poses))]


def _turned(sums: Sums, pose: Matrix) -> Sums:
    """From the CT's axes, in which the volume is differentiated, to the cameras'."""
    turn = np.kron(np.eye(2), pose[:3, :3])
    return sums._replace(curvature=turn @ sums.curvature @ turn.T, force=sums.force @ turn.T)


def _sums(model: Model, level: Level, window: Window, pose: Matrix, pivot_mm: Points) -> Sums:
    camera = window.camera.after(pose)
    samples = (level.samples(camera), model.bone.samples(camera, ROUGH_SAMPLES))
    beams, pivot = beams_of([camera]), pivot_mm.astype(np.float32)
    return _linearise(level.volume, model.bone.volume, beams, samples, pivot, window.image, window.exposed)


@compiled
def _linearise(
    volume: Attenuation,
    bone: Attenuation,
    beams: Beams,
    samples: tuple[np.int32, np.int32],
    pivot_mm: ArrayLike,
    xray: Array,
    exposed: Array,
) -> Sums:
    shape = (xray.shape[0], xray.shape[1])

    def draw(twist: Array) -> tuple[Array, Array]:
        image = integrate(volume, trace(volume, moved(beams, twist, pivot_mm), shape), samples[0])[0]
        return image, image

    changes, drr = jax.jacfwd(draw, has_aux=True)(jnp.zeros(6))
    valid = interior(is_whole(volume, trace(volume, beams, shape))[0] * exposed)
    images = [jnp.stack([drr, xray]), project(bone, beams, samples[1], shape=shape), jnp.moveaxis(changes, -1, 0)]
    found = edges(jnp.concatenate(images), valid)
    ours, theirs, slopes = found[0], found[1], found[3:]
    our_energy, their_energy, bone_energy, shared = local_product(found[np.r_[0:3, 0]], found[np.r_[0:3, 1]])

    floor = faintest(our_energy, valid)
    bony = jnp.minimum(bone_energy, our_energy) / (our_energy + floor) * valid
    weight = bony + _SOFT_TISSUE_WEIGHT * valid
    our_size, their_size = jnp.sqrt(our_energy + floor), jnp.sqrt(their_energy + faintest(their_energy, valid))
    correlation = shared / (our_size * their_size)
    fit = jnp.maximum(correlation, 0)
    unexplained = 1 - _BEST_FIT * fit**2
    gain = fit * jnp.sqrt((our_energy + floor) / (our_energy + 1e-3 * floor))
    scale = jnp.sqrt(weight / unexplained)
    rows = slopes * (scale * fit / our_size)
    residual = scale * (theirs / their_size - gain * ours / our_size)

    def tiled(values: Array) -> Array:
        """(channels, 2 or 1, side, side) as (tiles, channels, everything in the tile)."""
        parts = values.reshape(len(values), -1, TILES, shape[0] // TILES, TILES, shape[1] // TILES)
        return parts.transpose(2, 4, 0, 1, 3, 5).reshape(TILES**2, len(values), -1)

    stacked = tiled(jnp.concatenate([rows, residual[None]]))
    products = jnp.einsum("tip,tjp->tij", stacked, stacked, precision="highest")
    counts = tiled(jnp.stack([bony, bony * correlation, -weight * jnp.log(unexplained)])).sum(-1)
    return Sums(products[:, :6, :6], products[:, :6, 6], *counts.T)
