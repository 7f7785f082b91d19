"""A patient on a linac in a known pose, with simulated X-rays: what validations and benchmarks are scored on."""

from dataclasses import dataclass

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Image, Matrix, Points, apply_matrix
from isowarp.geometry.couch import Setup
from isowarp.geometry.poses import from_six
from isowarp.geometry.projection import Radiograph, gantry_camera
from isowarp.xray.simulation import Acquisition, simulate

DETECTOR, PIXEL_MM = (384, 512), 0.776
"""A linac's on-board imager, binned twice: 265 × 199 mm at the isocentre."""


@dataclass(frozen=True)
class Scene:
    xrays: list[Radiograph]
    """Two, at right angles."""
    true: Matrix
    targets_mm: Points
    """Voxels of bone that both X-rays show."""
    acquisition: Acquisition


def draw_scene(ct: Image, seed: int) -> Scene:
    """Any gantry angle, an isocentre near the middle of the bones, and each polarity and response in turn."""
    random = np.random.default_rng(seed)
    bone = ct.grid.to_patient(np.argwhere(ct.voxels[::2, ::4, ::4] > 300) * (2, 4, 4))
    if not len(bone):
        raise InputError("The CT shows no bone above 300 HU, so no X-ray can be simulated from it.")
    isocentre = bone.mean(0) + random.uniform(-15, 15, 3)
    true = from_six(random.uniform(-1, 1, 6) * np.repeat([8, 4], 3), isocentre)
    to_room, angle = Setup(tuple(isocentre), "HFS").patient_to_room, random.uniform(0, 360)
    cameras = [gantry_camera(angle + turn, DETECTOR, PIXEL_MM).after(to_room) for turn in (0, 90)]
    acquisition = Acquisition(
        photons=random.uniform(1000, 5000),
        scatter=random.uniform(0.3, 1.0),
        logarithmic=bool(seed % 2),
        inverted=bool(seed // 2 % 2),
    )
    xrays = [simulate(ct, camera, DETECTOR, true, acquisition, int(random.integers(2**31))) for camera in cameras]
    places = np.array([camera.project(apply_matrix(true, bone)) for camera in cameras])
    shown = ((places > 0) & (places < DETECTOR[::-1])).all((0, 2))
    return Scene(xrays, true, random.permutation(bone[shown] if shown.any() else bone)[:1000], acquisition)
