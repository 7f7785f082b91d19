"""Simulated pairs: a DRR with its contour points, and the same CT after a known motion.

Drawing a view costs as much as learning from it. So one camera draws a CT in a few nearby poses, any two of which make
a pair, and the pool of such shots is slowly renewed. Each shot depends only on the seed and its number.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from isowarp.geometry import Matrix, Points, Voxels, apply_matrix
from isowarp.geometry.couch import Setup
from isowarp.geometry.poses import about, from_twist
from isowarp.geometry.projection import Camera, gantry_camera
from isowarp.xray.learned.objective import Pair
from isowarp.xray.learned.sizes import Size
from isowarp.xray.learned.styles import randomised, standardised
from isowarp.xray.matching import contour_in, contour_seen, draw
from isowarp.xray.model import Model, Surface
from isowarp.xray.views import Window

_MOTIONS = (0.0, 0.08, 0.15, 0.25, 0.4, 0.55, 0.75, 1.0)
"""The poses of a shot, as shares of the largest motion. The solver's last steps need small ones."""
_SHIFT_SHARE, _TURN_DEGREES = 0.12, 15.0
"""The largest motion: on each axis, this share of the window, and this turn."""
_POOL, _PAIRS_PER_SHOT = 120, 40
_BONE_ONLY = 0.15
_WIDEST_MM = 330.0


class _View(NamedTuple):
    pose: Matrix
    full: Voxels
    bone: Voxels
    valid: Voxels
    contour: Surface


class Pairs:
    def __init__(self, cts: Sequence[Model], size: Size, seed: int, randomise: bool) -> None:
        self._cts, self._size, self._seed, self._randomise = cts, size, seed, randomise
        self._shot = lru_cache(2 * _POOL)(self._draw_shot)

    def draw(self, drawn: int, random: Generator) -> Pair:
        """From the pool as it stands after `drawn` pairs. It starts small, so that a short training is quick."""
        newest = max(drawn // _PAIRS_PER_SHOT, min(drawn // 4, _POOL))
        camera, views = self._shot(int(random.integers(max(newest - _POOL, 0), newest + 1)))
        ours, theirs = (views[index] for index in random.choice(len(views), 2, replace=False))
        # One mask for both images, or the CT's ends would give the motion away.
        valid, bone_only = ours.valid * theirs.valid, random.random() < _BONE_ONLY
        plain = standardised(theirs.full, valid)
        if self._randomise:
            xray = randomised(theirs.full, theirs.bone, valid, random)
        else:
            xray = standardised(theirs.bone, valid) if bone_only else plain
        images = np.stack([ours.bone if bone_only else ours.full, xray, valid, plain])
        images, camera = _mirrored(images, camera, random)
        chosen = random.choice(len(ours.contour.points_mm), self._size.points, replace=False)
        contour = Surface(ours.contour.points_mm[chosen], ours.contour.normals[chosen])
        true_mm = apply_matrix(theirs.pose, contour.points_mm)
        parts: Any = (true_mm.astype(np.float32), camera.project(true_mm).astype(np.float32), images[3])
        return Pair(contour_seen(images[0], images[1], images[2], contour, camera, ours.pose), *parts)

    def _draw_shot(self, number: int) -> tuple[Camera, list[_View]]:
        random, pixels = np.random.default_rng([self._seed, number, 1]), self._size.pixels
        model = self._cts[number % len(self._cts)]
        bones = model.surface.points_mm
        middle = bones.mean(0) + random.uniform(0, 0.5) * (random.choice(bones) - bones.mean(0))
        width_mm = min(np.ptp(bones, axis=0).max() * 1.3, _WIDEST_MM) * random.uniform(0.65, 1)
        camera = _any_camera(middle, width_mm, pixels, random)
        exposed = np.zeros((pixels, pixels), np.float32)
        top, bottom, left, right = (random.random(4) * (0.2, 0.2, 0.1, 0.1) * pixels).astype(int)
        exposed[top : pixels - bottom, left : pixels - right] = 1
        window, views = Window(jnp.asarray(exposed), jnp.asarray(exposed), camera, width_mm / pixels), []
        for share in _MOTIONS:
            largest = np.repeat([np.radians(_TURN_DEGREES), _SHIFT_SHARE * width_mm], 3)
            pose = from_twist(share * largest * random.uniform(-1, 1, 6), middle)
            (full, valid), (bone, _) = (draw(level, window, pose) for level in (model.level_for(pixels), model.bone))
            contour = contour_in(model.surface, window, pose)
            views.append(_View(pose, np.asarray(full), np.asarray(bone), np.asarray(valid), contour))
        return camera, views


def _any_camera(middle_mm: Points, width_mm: float, pixels: int, random: Generator) -> Camera:
    """At any gantry angle, a little tilted, and as near as a C-arm's or as far as a linac's."""
    distance_mm = random.uniform(700, 1100)
    camera = gantry_camera(random.uniform(0, 360), (pixels, pixels), width_mm / pixels, distance_mm, distance_mm)
    tilt = Rotation.from_rotvec(random.normal(0, 0.12, 3)).as_matrix()
    return camera.after(Setup(tuple(middle_mm), "HFS").patient_to_room @ about(middle_mm, tilt))


def _mirrored(images: Voxels, camera: Camera, random: Generator) -> tuple[Voxels, Camera]:
    """In one of a square's eight symmetries, with the camera that takes them so."""
    steps = random.choice([1, -1], 2)
    images = images[:, :: steps[1], :: steps[0]]
    camera = camera.resampled((steps < 0) * (images.shape[-1] - 1), steps)
    return (images.swapaxes(1, 2), Camera(camera.matrix[[1, 0, 2]])) if random.random() < 0.3 else (images, camera)
