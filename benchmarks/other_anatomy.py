"""The default registration across modalities, with couch offsets, and on patients that it was not tuned on.

python benchmarks/other_anatomy.py [cbct mr couch popi cohorts]
"""

import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
from cases import PUBLIC_DATA, Case, dice_by_label, load_pair, popi_cases, score, unpacked
from disturbing import disturbed, known_motion
from scipy import ndimage

import isowarp
from isowarp import Image, Landmarks, map_points
from isowarp.qa.assessment import body_mask
from isowarp.settings import Rigid


def cbct(scratch: Path) -> None:
    folder = unpacked("pancreas-ct-cbct", scratch)
    scans = {}
    for name, images, drawn in (("CT", "planning-ct", "planning"), ("CBCT", "cbct", "cbct")):
        image = isowarp.read(folder / images)
        labels = np.zeros(image.grid.shape, np.float32)
        for structure in isowarp.read_structures(folder / f"{drawn}-structures.dcm", image):
            if label := {"Stomach": 1, "Bowel": 2}.get(structure.name.partition("_")[0]):
                labels[isowarp.to_image(structure, image.grid).voxels > 0] = label
        scans[name] = (image, Image(labels, image.grid))
    for fixed_name, moving_name in (("CT", "CBCT"), ("CBCT", "CT")):
        (fixed, fixed_labels), (moving, moving_labels) = scans[fixed_name], scans[moving_name]
        result = isowarp.register(fixed, moving)
        stomach, bowel = dice_by_label(fixed_labels, moving_labels, result.field).values()
        folded = score(Case("", fixed, moving), result.field)["folded %"]
        print(f"Pancreas, {fixed_name} fixed: stomach {stomach:.3f}, small bowel {bowel:.3f}, folded {folded:.4f}%")
        report_spine(fixed, moving, result.field, spine_mask(scans["CT"][0]))


def spine_mask(ct: Image) -> Image:
    """Around the CT's bone within 25 mm of the midline, behind the body's centre."""
    body = body_mask(ct)
    centre = ct.grid.to_patient(ndimage.center_of_mass(body))
    bone = np.argwhere(body & (ct.voxels > 200))
    x, y, _ = (ct.grid.to_patient(bone) - centre).T
    mask = np.zeros(ct.grid.shape, bool)
    mask[tuple(bone[(np.abs(x) < 25) & (y > 10)].T)] = True
    return Image(ndimage.maximum_filter(mask, (1, 7, 7)), ct.grid)


def report_spine(fixed: Image, moving: Image, field: isowarp.DisplacementField, spine: Image) -> None:
    """Bone does not deform, so the field should follow a rigid registration of the spine alone."""
    rigid = isowarp.register(fixed, moving, spine, method=Rigid()).linear
    in_both = (fixed.voxels > 200) & (isowarp.resample(moving, fixed.grid, rigid).voxels > -900)
    points = fixed.grid.to_patient(np.argwhere(in_both & (isowarp.resample(spine, fixed.grid).voxels > 0.5)))
    apart = np.linalg.norm(map_points(field, points) - map_points(rigid, points), axis=1)
    supplied = np.linalg.norm(map_points(rigid, points) - points, axis=1).mean()
    print(f"  spine: {apart.mean():.2f} mm from its rigid alignment, which is {supplied:.1f} mm from the supplied one")


def mr(scratch: Path) -> None:
    folder = unpacked("ct-mr-pet-nifti", scratch)
    ct, image = (isowarp.read(folder / name / "dicom" / "image") for name in ("CT", "MR_T1"))
    undisturbed = isowarp.register(ct, image)
    points = ct.grid.to_patient(np.argwhere(body_mask(ct))[::11])
    for seed, shift_mm, degrees in (
        (0, (6, -5, 8), (3, -2, 4)),
        (1, (-9, 4, -5), (-4, 3, -3)),
        (2, (4, 7, 3), (2, 5, 2)),
        (3, (-5, 6, 7), (4, 2, -3)),
        (4, (8, 3, -6), (-2, -4, 3)),
        (5, (-3, -8, 4), (3, 3, 4)),
    ):
        motion = known_motion(image.grid, shift_mm, degrees, sigma_mm=1.5, seed=seed)
        result = isowarp.register(ct, disturbed(image, motion))
        wanted = map_points(undisturbed.field, points)
        errors = np.linalg.norm(map_points(motion, map_points(result.field, points)) - wanted, axis=1)
        shown = np.isfinite(errors) & image.grid.contains(wanted)
        added = np.linalg.norm(motion.displacement_mm, axis=-1).mean()
        print(
            f"CT to MR, {added:.1f} mm of simulated motion: {errors[shown].mean():.2f} mm from the undisturbed result"
        )


def couch(_: Path) -> None:
    for name in ("liver-23a", "lung-followup"):
        case = load_pair(name)
        for offset in ((0, 0, 0), (150, -200, 400)):
            grid = replace(case.moving.grid, origin=np.add(case.moving.grid.origin, offset))
            marks = {key: Landmarks(pairs.fixed_mm, pairs.moving_mm + offset) for key, pairs in case.landmarks.items()}
            moved = replace(case, moving=replace(case.moving, grid=grid), landmarks=marks)
            figures = score(moved, isowarp.register(moved.fixed, moved.moving, moved.mask).field)
            print(f"{name}, couch moved by {offset} mm: {figures['error mm']:.2f} mm")


def popi(scratch: Path) -> None:
    cases = popi_cases(scratch, ("00", "20", "30", "40", "50", "60", "70", "80", "90"))
    errors = [score(case, isowarp.register(case.fixed, case.moving).field)["error mm"] for case in cases]
    print(f"POPI, phase 10 to the other nine: mean {mean(errors):.2f} mm, worst phase {max(errors):.2f} mm")


def cohorts(_: Path) -> None:
    for name, count in (("hippocampus", 12), ("brain-2mm", 6), ("prostate", 6)):
        paths = sorted((PUBLIC_DATA / "cohorts" / name / "images").iterdir())[-count - 1 :]
        scans = [(isowarp.read(path), isowarp.read(path.parents[1] / "labels" / path.name)) for path in paths]
        dice, statuses = [], []
        for (fixed, fixed_labels), (moving, moving_labels) in pairwise(scans):
            result = isowarp.register(fixed, moving)
            dice.append(mean(dice_by_label(fixed_labels, moving_labels, result.field).values()))
            statuses.append(result.status)
        print(
            f"{name}, {count} pairs of different people: Dice {mean(dice):.3f}, {statuses.count('diverged')} diverged"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("cbct", "mr", "couch", "popi", "cohorts"):
        with TemporaryDirectory() as folder:
            {"cbct": cbct, "mr": mr, "couch": couch, "popi": popi, "cohorts": cohorts}[part](Path(folder))
