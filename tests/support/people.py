"""Simulated people for atlases: one small anatomy, moved, stretched and bent differently for each.

They share one grid, and with it their compiled programs.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from isowarp import Grid, Image, write_image
from isowarp.geometry.tracing import trace
from isowarp.io import read_image, rt
from isowarp.io.dicom import new_uid
from isowarp.qa.overlap import dice
from tests.support.platform_data import write_scan

GRID = Grid((16, 16, 16), (5, 5, 5), origin=(-37.5, -37.5, -37.5))
NAMES = {3: "Gland", 7: "Node"}


@cache
def person(seed, grid=GRID):
    """A CT and its label map."""
    random, points = np.random.default_rng(seed), grid.points()
    at_rest = (points - random.uniform(-5, 5, 3)) / random.uniform(0.9, 1.1, 3)
    at_rest += 2.5 * np.sin(points[..., [1, 2, 0]] / 14 + random.uniform(0, 6, 3))

    def inside(centre, radii):
        return np.clip(0.5 + (1 - np.linalg.norm((at_rest - centre) / radii, axis=-1)) * np.mean(radii) / 5, 0, 1)

    gland, node = inside((-13, 0, 0), (13, 17, 17)), inside((19, 6, 3), (9, 10, 11))
    tissue = 90 * np.cos(at_rest / (7, 9, 6) + (1, 2, 0)).prod(axis=-1) + 400 * gland + 700 * node
    tissue += 900 * inside((-22, -24, 14), (8, 8, 14)) - 500 * inside((5, 25, -12), (16, 7, 9))
    voxels = np.round((tissue + 1000) * inside((0, 0, 0), (48, 42, 60)) - 1000 + random.normal(0, 8, grid.shape))
    return Image(voxels, grid, "CT"), Image(3 * (gland > 0.5) + 7 * (node > 0.5), grid)


def contoured(seed, names=NAMES):
    image, labels = person(seed)
    return image, {name: Image(labels.voxels == value, GRID) for value, name in names.items()}


def write_library(folder, seeds):
    for seed in seeds:
        image, labels = person(seed)
        write_image(image, folder / "images" / f"case{seed}.nii.gz")
        write_image(labels, folder / "labels" / f"case{seed}.nii.gz", labels=True)
    return folder


def write_patient(folder, seed, names=NAMES, patient_id=None):
    """The person as a DICOM series in `folder`, and as an RTSTRUCT beside it."""
    image, masks = contoured(seed, names)
    placed = replace(image, grid=replace(GRID, frame_of_reference=new_uid()))
    patient_id = patient_id or f"SIM-{seed}"
    write_scan(folder, placed, patient_id=patient_id, name=f"Simulated^{patient_id}")
    scan, path = read_image(folder), folder.with_suffix(".dcm")
    drawn = [replace(trace(name, mask.voxels, scan.grid), colour=(200, 40, 90)) for name, mask in masks.items()]
    rt.write_structures(drawn, scan, path, review=rt.Review("accepted"), description="Clinic")
    return folder, path


def dice_of(result, seed, name, value):
    return dice(result.mask(name).voxels > 0, person(seed)[1].voxels == value)
