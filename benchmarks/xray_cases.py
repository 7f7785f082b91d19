"""The CTs of the X-ray benchmarks, and the simulated X-rays and starts that are drawn for them."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from isowarp import Grid, Image
from isowarp.geometry import Matrix, Points, apply_matrix
from isowarp.geometry.couch import Setup
from isowarp.geometry.poses import from_six
from isowarp.geometry.projection import Radiograph, gantry_camera
from isowarp.xray.simulation import Acquisition, simulate

NAMES = ("pelvis", "pancreas", "head")
DETECTOR, PIXEL_MM = (384, 512), 0.776
"""A linac's on-board imager, binned twice: 265 × 199 mm at the isocentre."""
GEOMETRY = ("spacing", "origin", "direction")


def load_ct(name: str, folder: Path | None = None) -> Image:
    """From the public data, or from the .npz files that `export` wrote."""
    if folder:
        saved = np.load(folder / f"{name}.npz")
        return Image(saved["voxels"], Grid(saved["voxels"].shape, *(saved[key] for key in GEOMETRY)), "CT")
    from cases import PUBLIC_DATA, unpacked

    import isowarp

    with TemporaryDirectory() as scratch:
        if name == "pelvis":
            return isowarp.read(PUBLIC_DATA / "xray" / "pelvis-ct.nii.gz")
        if name == "head":
            return isowarp.read(unpacked("eclipse-head-phantom", Path(scratch)))
        return isowarp.read(unpacked("pancreas-ct-cbct", Path(scratch)) / "planning-ct")


def export(folder: Path) -> None:
    """For a host without the file formats. Clearing the air and rounding HU to 4 keeps the files small."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        ct = load_ct(name)
        voxels = np.where(ct.voxels < -950, -1000, np.round(ct.voxels / 4) * 4).astype(np.int16)
        np.savez_compressed(folder / name, voxels=voxels, **{key: getattr(ct.grid, key) for key in GEOMETRY})


@dataclass(frozen=True)
class Scene:
    xrays: list[Radiograph]
    """Two, at right angles."""
    true: Matrix
    targets_mm: Points
    """Voxels of bone that both X-rays show."""


def draw_scene(ct: Image, seed: int) -> Scene:
    """Any gantry angle, an isocentre near the middle of the bones, and each polarity and response in turn."""
    random = np.random.default_rng(seed)
    bone = ct.grid.to_patient(np.argwhere(ct.voxels[::2, ::4, ::4] > 300) * (2, 4, 4))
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
    xrays = [simulate(ct, camera, DETECTOR, true, acquisition, random.integers(2**31)) for camera in cameras]
    places = np.array([camera.project(apply_matrix(true, bone)) for camera in cameras])
    shown = ((places > 0) & (places < DETECTOR[::-1])).all((0, 2))
    return Scene(xrays, true, random.permutation(bone[shown])[:1000])
