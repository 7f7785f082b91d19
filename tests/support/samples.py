"""A small valid file of every kind that Isowarp reads, with its reader and the ways in which it can be damaged."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image as Picture
from pydicom import uid

from isowarp.api import atlas_folders
from isowarp.api.quality import read_tolerances
from isowarp.api.xray_reading import read_xrays
from isowarp.geometry import Grid, Image
from isowarp.geometry.cine import Cine
from isowarp.geometry.dose import Dose, PlanPart
from isowarp.geometry.tracing import trace
from isowarp.io import calibrations, cameras, itk, models, read_image, rt, sequences
from isowarp.io.landmarks import read_landmarks
from isowarp.io.traces import read_trace
from isowarp.settings.calibration import Calibration, OperatingPoint
from isowarp.settings.criteria import SCREENING
from tests.support import dicom_images, xrays
from tests.support.cine import write_dicom_cine
from tests.support.damage import in_bytes, in_dicom, in_gzip, in_json, in_text, in_zip
from tests.support.rt import asymmetric, bent, dicom_image

GRID = Grid((4, 6, 8), (2.5, 1.25, 1), (-3, -4, -5))
VOXELS = np.arange(GRID.size, dtype=np.float32).reshape(GRID.shape)
LABELS = np.pad([[[1, 1, 2], [1, 1, 2]]] * 2, ((1, 1), (2, 2), (2, 3)))
CAMERA = [[1000, 0, 32, 5], [0, 1000, 24, 7], [0, 0, 1, 900]]
DICOM, TEXT, JSON = (in_dicom, in_dicom, in_dicom, in_bytes), (in_text, in_text, in_bytes), (in_json, in_json, in_bytes)


@dataclass(frozen=True)
class Sample:
    path: Path
    """The file to damage."""
    read: object
    damages: tuple = (in_bytes,)


def dicom_samples(folder):
    fixed, moving = (dicom_image(folder / name, f"1.2.{n}", GRID) for n, name in enumerate(("fixed", "moving"), 3))
    drawn = [trace(name, label == LABELS, GRID) for label, name in ((1, "Gland"), (2, "Node"))]
    rt.write_structures(drawn, fixed, folder / "rtstruct")
    rt.write_segmentation(drawn, fixed, folder / "seg")
    rt.write_dose(Dose(Image(VOXELS, fixed.grid), parts=(PlanPart("1.2.9"),)), fixed, folder / "rtdose")
    rt.write_registration(asymmetric(), fixed, moving, folder / "rigid-reg")
    rt.write_registration(bent(fixed.grid), fixed, moving, folder / "deformable-reg")
    plan = xrays.write_plan(folder / "rtplan", "1.2.3", [(0, 0, 0)])
    write_dicom_cine(Cine(VOXELS[:, None], GRID.cropped(np.s_[:1, :, :]), np.arange(4) / 5, "MR"), folder / "cine")
    for name, syntax in (("rle", uid.RLELossless), ("jpeg-2000", uid.JPEG2000Lossless)):
        compressed = dicom_images.make_slice(0, xrays.NOISE.astype(np.int16), SOPInstanceUID="1.2.5")
        compressed.compress(syntax, generate_instance_uid=False)
        compressed.save_as(folder / name, enforce_file_format=True)
    with zipfile.ZipFile(folder / "series.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for index, path in enumerate(sorted((folder / "moving").iterdir())):
            archive.write(path, f"scan/{index}.dcm")
    readers = {
        "rtstruct": lambda path: (rt.read_structures(path), rt.read_structures(path, fixed)),
        "seg": rt.read_structures,
        "rtdose": rt.read_dose,
        "rigid-reg": lambda path: rt.read_registration(path, fixed, moving),
        "deformable-reg": lambda path: rt.read_registration(path, fixed, moving),
        "rtplan": lambda path: read_xrays(folder / "rt-image", plan=path),
    }
    return {
        **{name: Sample(folder / name, read, DICOM) for name, read in readers.items()},
        **{name: Sample(folder / name, read_image, (in_dicom, in_bytes)) for name in ("rle", "jpeg-2000")},
        "ct": Sample(min((folder / "fixed").iterdir()), lambda path: read_image(path.parent, allow_gaps=True), DICOM),
        "cine": Sample(min((folder / "cine").iterdir()), lambda path: sequences.read_cine(path.parent), DICOM),
        "rt-image": Sample(xrays.write_rt_image(folder / "rt-image"), lambda p: read_xrays(p, plan=plan), DICOM),
        "xa": Sample(xrays.write_c_arm(folder / "xa"), lambda path: read_xrays(path, fixed), DICOM),
        "zip": Sample(folder / "series.zip", read_image, (in_zip, in_zip, in_bytes)),
    }


def itk_samples(folder):
    samples = {}
    for ending, damages in ((".nii", (in_bytes,)), (".nii.gz", (in_gzip, in_bytes)), (".nrrd", TEXT), (".mha", TEXT)):
        image, field, frames = (folder / f"{name}{ending}" for name in ("image", "field", "frames"))
        itk.write_image(Image(VOXELS, GRID), image)
        itk.write_field(bent(GRID), field)
        itk.write_frames(np.stack([VOXELS] * 4), GRID, 0.2, frames)
        readers = ((image, read_image), (field, itk.read_transform), (frames, sequences.read_phases))
        samples |= {path.name: Sample(path, read, damages) for path, read in readers}
    itk.write_image(Image(VOXELS, GRID), folder / "image.mhd")
    samples["image.mhd"] = Sample(folder / "image.mhd", read_image, TEXT)
    for name in ("affine.tfm", "affine.mat", "affine.h5"):
        itk.write_transform(asymmetric(), folder / name)
    sitk.WriteTransform(sitk.BSplineTransform(3), folder / "spline.tfm")
    for name in ("affine.tfm", "affine.mat", "affine.h5", "spline.tfm"):
        samples[name] = Sample(folder / name, itk.read_transform, TEXT if name.endswith("tfm") else (in_bytes,))
    return samples


def picture_samples(folder):
    np.save(folder / "xray.npy", xrays.NOISE)
    for name in ("xray.png", "xray.tif", "xray.jpg", "xray.bmp"):
        Picture.fromarray(xrays.NOISE.astype(np.uint8)).save(folder / name)
    return {
        path.name: Sample(path, lambda path: read_xrays(path, cameras=[CAMERA]), (in_bytes, in_bytes, in_text))
        for path in folder.glob("xray.*")
    }


def text_samples(folder):
    points = [{"label": f"F-{n}", "position": [n, 2.5, -3], "positionStatus": "defined"} for n in range(2)]
    markups = {"markups": [{"coordinateSystem": "RAS", "coordinateUnits": "mm", "controlPoints": points}]}
    calibration = Calibration("CT", 1, OperatingPoint(next(iter(SCREENING)), 0.8, 2.0)).record()
    contents = {
        "pairs.csv": ("fixed_x,fixed_y,fixed_z,moving_x,moving_y,moving_z\n1,2,3,4,5,6\n7,8,9,1,2,3\n", read_landmarks),
        "points.fcsv": (
            "# Markups fiducial file version = 5\n# CoordinateSystem = LPS\n# columns = id,x,y,z\na,1,2,3\nb,4,5,6\n",
            lambda path: read_landmarks(path, path),
        ),
        "trace.csv": ("time;x (cm);y\n" + "".join(f"{n / 10};{n % 3};1.5\n" for n in range(8)), read_trace),
        "points.mrk.json": (json.dumps(markups), lambda path: read_landmarks(path, path)),
        "cameras.json": (json.dumps([CAMERA]), cameras.read_cameras),
        "pose.json": (json.dumps({"matrix": np.eye(4).tolist()}), cameras.read_pose),
        "tolerances.json": ('{"error_mm": 2.5, "dice": 0.85, "local_percent": 5}', read_tolerances),
        "calibration.json": (json.dumps(calibration), calibrations.read_calibration),
    }
    for name, (text, _) in contents.items():
        (folder / name).write_text(text)
    return {name: Sample(folder / name, read, JSON if "json" in name else TEXT) for name, (_, read) in contents.items()}


def folder_samples(folder):
    atlases, model = folder / "atlases", folder / "model"
    itk.write_image(Image(VOXELS, GRID), atlases / "images" / "a.nii")
    itk.write_image(Image(LABELS, GRID), atlases / "labels" / "a.nii", labels=True)
    (atlases / "dataset.json").write_text('{"labels": {"0": "background", "1": "Gland", "Node": 2}}')
    scores = [models.Score("Error", 1.0, 2.0)]
    card = models.ModelCard("motion", {"steps": 2}, ["a"], [], scores, {"step": [1.0]}, 2, 1.5, 6, "cpu", "0.3.0")
    models.write_model(model, card, {"layer": np.ones((2, 3), np.float32)})

    def read_atlases(_):
        names = atlas_folders.label_names(atlases)
        return [atlas_folders.read_case(case, names) for case in atlas_folders.list_cases(atlases)]

    def read_weights(_):
        """The card only describes them, and may report a score that is no number."""
        return models.read_model(model, "motion")[1]

    return {
        "atlas-labels": Sample(atlases / "labels" / "a.nii", read_atlases),
        "atlas-names": Sample(atlases / "dataset.json", read_atlases, JSON),
        "model-card": Sample(model / models.CARD_FILE, read_weights, JSON),
        "model-weights": Sample(model / models.WEIGHTS_FILE, read_weights),
    }


FAMILIES = (dicom_samples, itk_samples, picture_samples, text_samples, folder_samples)
