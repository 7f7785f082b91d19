"""Simulated DICOM inputs for every feature, at two sizes that nothing was tuned to."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.interfaces.features import RUNS
from isowarp import Cine, Image, LinearTransform, phantoms, write_image
from isowarp.geometry import Provenance
from isowarp.geometry.couch import Setup
from isowarp.geometry.projection import gantry_camera
from isowarp.geometry.tracing import trace
from isowarp.io import dicom, rt
from isowarp.xray.simulation import Acquisition, simulate
from isowarp_cli import demo_courses
from tests.support import cine, people, xrays


@dataclass(frozen=True)
class Size:
    name: str
    ct: tuple[int, int, int]
    phase: tuple[int, int, int]
    phases: int
    frame: int
    frames: int
    atlas: int
    atlases: int
    xray: tuple[int, int]


SIZES = {
    "small": Size("small", (53, 100, 100), (43, 76, 76), 4, 100, 140, 27, 4, (192, 256)),
    "large": Size("large", (103, 512, 512), (67, 200, 200), 10, 240, 400, 69, 10, (768, 1024)),
}


def write_inputs(size: Size, folder: Path) -> None:
    """Each folder holds one patient, whose ID is the size's name and the folder's."""
    for write in (_pair, _four_d, _cines, _atlases):
        write(size, folder)


def _patient(folder: Path) -> Provenance:
    name = f"{folder.parents[1].name}-{folder.name}"
    return Provenance(name, f"Phantom^{name}", dicom.new_uid(), "", patient_position="HFS")


def _scan(shape: tuple[int, int, int], motion: phantoms.Motion | None, seed: int) -> phantoms.Scan:
    """Drawn at up to 128 pixels across and then enlarged, which is much quicker than drawing every voxel."""
    grid, drawn = phantoms.torso_grid(shape), phantoms.torso_grid(tuple(np.minimum(shape, 128)))
    scan = phantoms.scan(drawn, motion, noise=0)
    voxels = _enlarged(scan.image.voxels, shape) + 10 * np.random.default_rng(seed).standard_normal(shape, np.float32)
    return phantoms.Scan(Image(np.rint(voxels), grid, "CT"), Image(_enlarged(scan.labels.voxels, shape, 0), grid))


def _enlarged(values: np.ndarray, shape: tuple[int, ...], order: int = 1) -> np.ndarray:
    if values.ndim > 2 and len(values) == shape[0]:
        return np.array([_enlarged(plane, shape[1:], order) for plane in values])
    return ndimage.zoom(values, np.divide(shape, values.shape), order=order, mode="nearest", grid_mode=True)


def _series(image: Image, folder: Path, source: Provenance, description: str) -> dicom.Volume:
    return dicom.scan_files(dicom.write_series(image, folder, replace(source, series_description=description))).volumes[
        0
    ]


def _pair(size: Size, root: Path) -> None:
    folder = root / "pair"
    source, other, imported = _patient(folder), _patient(root / "imported"), []
    for seed, (name, motion) in enumerate({"fixed": phantoms.Breathing(13), "moving": phantoms.SetupError()}.items()):
        scan = _scan(size.ct, motion, seed)
        series = _series(scan.image, folder / name, source, name)
        demo_courses.write_course(folder / name, series, scan.labels, demo_courses.COURSE)
        imported.append(_series(scan.image, root / "imported" / name, other, name))
    rt.write_registration(LinearTransform(), *imported, root / "imported" / "registration.dcm")
    for run in range(RUNS):
        _series(scan.image, root / f"arriving{run}", _patient(root / f"arriving{run}"), "arriving")
    _xrays(size, root)


def _xrays(size: Size, root: Path) -> None:
    folder, setup = root / "xrays", Setup(xrays.ISOCENTRE_MM, "HFS")
    source = _patient(folder)
    ct = _series(_scan(size.ct, None, 2).image, folder / "ct", source, "ct")
    plan = xrays.write_plan(folder / "ct" / "plan.dcm", ct.grid.frame_of_reference, [xrays.ISOCENTRE_MM], source=source)
    pixel_mm, frame = xrays.PIXEL_MM * xrays.SHAPE[0] / size.xray[0], dicom.new_uid()
    for angle in (0, 90):
        camera = gantry_camera(angle, xrays.SHAPE, xrays.PIXEL_MM).after(setup.patient_to_room)
        view = simulate(xrays.phantom(), camera, xrays.SHAPE, xrays.TRUE, Acquisition(photons=8000), angle)
        xrays.write_rt_image(
            plan.parents[1] / f"{angle}.dcm",
            _enlarged(view.pixels, size.xray),
            source,
            GantryAngle=angle,
            FrameOfReferenceUID=frame,
            ImagePlanePixelSpacing=[round(pixel_mm, 4)] * 2,
            RTImagePosition=[round((1 - size.xray[1]) / 2 * pixel_mm, 4), round((size.xray[0] - 1) / 2 * pixel_mm, 4)],
        )


def _four_d(size: Size, root: Path) -> None:
    folder = root / "4dct"
    source, frame = _patient(folder), dicom.new_uid()
    for phase in range(size.phases):
        scan = _scan(size.phase, phantoms.Breathing(15 * np.sin(np.pi * phase / size.phases) ** 2), phase)
        image = replace(scan.image, grid=replace(scan.image.grid, frame_of_reference=frame))
        series = _series(image, folder / "phases", source, f"Gated {100 * phase // size.phases}%")
        if phase == 0:
            _draw("Tumour", scan.labels.voxels == phantoms.Organ.TUMOUR, series, folder / "structures.dcm")


def _cines(size: Size, root: Path) -> None:
    shape, breathing = (1, size.frame, size.frame), cine.breathing(size.frames)
    frames = np.rint([_enlarged(frame, shape) for frame in breathing.frames])
    moving = Cine(frames, cine.GRID.resized(shape), breathing.times_s, "MR")
    files = cine.write_dicom_cine(moving, root / "cine" / "frames", patient_id=_patient(root / "cine").patient_id)
    tumour = _enlarged(cine.tumour(0).voxels, shape, 0) > 0
    _draw("Tumour", tumour, dicom.scan_files(files[0]).volumes[0], root / "cine" / "structures.dcm")


def _atlases(size: Size, root: Path) -> None:
    grid = people.GRID.resized((size.atlas,) * 3)
    for seed in range(size.atlases):
        image, labels = people.person(seed, grid)
        write_image(image, root / "atlases" / "images" / f"{seed}.nii.gz")
        write_image(labels, root / "atlases" / "labels" / f"{seed}.nii.gz", labels=True)
    for run in range(RUNS):
        folder = root / f"target{run}"
        _series(people.person(100 + run, grid)[0], folder, _patient(folder), "target")


def _draw(name: str, mask: np.ndarray, series: dicom.Volume, path: Path) -> None:
    rt.write_structures([trace(name, mask, series.grid)], series, path, review=demo_courses.UNMARKED)
