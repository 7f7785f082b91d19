"""What quality assurance says of planted errors, of failures that the engine misses, and of hard pairs; and its cost.

python benchmarks/qa_limits.py [planted turned apart cbct mr time]
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from cases import load_pair, pair_names, unpacked
from scipy.spatial.transform import Rotation

import isowarp
from isowarp import DisplacementField, Grid, Image, LinearTransform
from isowarp.geometry.poses import about
from isowarp.qa.quality import Quality

LANDMARK_PAIRS = pair_names("liver") + pair_names("lung")


def describe(name: str, quality: Quality) -> None:
    figures = {item.name: item.value for item in quality.measurements}
    numbers = ", ".join(f"{key} {figures[key] or np.nan:.1f}" for key in ("estimate", "bound", "unverified"))
    print(f"{name}: {quality.verdict}; {numbers}. {' '.join(quality.reasons)}", flush=True)


def planted(_: Path) -> None:
    """A 10 mm bump of sigma 10 mm in the default's field, at landmarks, which people placed on visible structure."""
    random, distances_mm, sizes_mm, passed = np.random.default_rng(0), [], [], 0
    for case in map(load_pair, LANDMARK_PAIRS):
        field, opinions = isowarp.register(case.fixed, case.moving).field, isowarp.consult(case.fixed, case.moving)
        points = case.fixed.grid.points().astype(np.float32)
        for centre in random.permutation(case.landmarks["error mm"].fixed_mm)[:4]:
            direction = random.normal(size=3)
            bump = (
                np.exp(-((points - centre) ** 2).sum(-1, keepdims=True) / 200) * direction / np.linalg.norm(direction)
            )
            spoiled = DisplacementField(field.displacement_mm + 10 * bump, field.grid)
            quality = isowarp.judge(case.fixed, case.moving, spoiled, opinions=opinions)
            distances_mm.append(np.linalg.norm(quality.worst_places[0].position_mm - centre))
            sizes_mm.append(quality.worst_places[0].error_mm)
            passed += quality.verdict == "pass"
        print(f"{case.name}: the first place lies {np.round(distances_mm[-4:])} mm from the planted error", flush=True)
    found = np.array(distances_mm) < 10
    print(
        f"First of the whole body's places in {found.sum()} of {len(found)}, sized "
        f"{np.median(np.array(sizes_mm)[found]):.1f} mm at the median; {passed} passed"
    )


def turned(_: Path) -> None:
    """The moving image's header is wrong by a rotation. Both the engine's result and the right transform are judged."""
    case = load_pair("lung-followup")
    grid, right = case.moving.grid, isowarp.register(case.fixed, case.moving).field
    for axis, degrees in (("z", 180), ("y", 180), ("z", 90), ("x", 90), ("z", 135)):
        matrix = about(grid.centre, Rotation.from_euler(axis, degrees, degrees=True).as_matrix())
        origin, direction = matrix[:3] @ (*grid.origin, 1), grid.direction @ matrix[:3, :3].T
        moving = replace(case.moving, grid=Grid(grid.shape, grid.spacing, origin, direction))
        result = isowarp.register(case.fixed, moving)
        describe(f"{degrees}° about {axis}, {result.status}", isowarp.judge(case.fixed, moving, result.field))
        if degrees == 135:
            known = isowarp.compose(right, LinearTransform(matrix), right.grid)
            describe("  the right transform", isowarp.judge(case.fixed, moving, known))


def apart(scratch: Path) -> None:
    """Two parts of one scan that share no slice, each at the origin, as files without a frame of reference may be."""
    scans = {
        "4DCT": isowarp.read(unpacked("popi-4dct", scratch) / "10"),
        "liver MR": load_pair("liver-18a").fixed,
    }
    for name, image in scans.items():
        count = image.grid.shape[0] // 2
        grid = Grid((count, *image.grid.shape[1:]), image.grid.spacing)
        lower, upper = (Image(image.voxels[part], grid, image.modality) for part in (slice(count), slice(-count, None)))
        for fixed, moving in ((lower, upper), (upper, lower)):
            result = isowarp.register(fixed, moving)
            describe(f"Halves of the {name}, {result.status}", isowarp.judge(fixed, moving, result.field))


def cbct(scratch: Path) -> None:
    folder = unpacked("pancreas-ct-cbct", scratch)
    fixed, moving = isowarp.read(folder / "cbct"), isowarp.read(folder / "planning-ct")
    opinions = isowarp.consult(fixed, moving)
    for name, transform in (
        ("registered", isowarp.register(fixed, moving).field),
        ("not registered", LinearTransform()),
    ):
        describe(f"Pancreas CBCT, {name}", isowarp.judge(fixed, moving, transform, opinions=opinions))


def mr(scratch: Path) -> None:
    folder = unpacked("ct-mr-pet-nifti", scratch)
    ct, image = (isowarp.read(folder / name / "dicom" / "image") for name in ("CT", "MR_T1"))
    field, opinions = isowarp.register(ct, image).field, isowarp.consult(ct, image)
    for shift_mm in (0, 8):
        spoiled = DisplacementField(field.displacement_mm + np.float32([shift_mm, 0, 0]), field.grid)
        describe(f"CT to MR, moved by {shift_mm} mm", isowarp.judge(ct, image, spoiled, opinions=opinions))


def timing(_: Path) -> None:
    """Warm, from images in memory: the median of three, or one run for a large pair."""
    for case in map(load_pair, ("liver-18a", "lung-followup", "brain-1000-1001")):
        rounds = []
        for _round in range(4 if case.fixed.grid.size < 5e6 else 2):
            began = time.perf_counter()
            field = isowarp.register(case.fixed, case.moving).field
            between = time.perf_counter()
            isowarp.judge(case.fixed, case.moving, field, case.mask)
            rounds.append((between - began, time.perf_counter() - between))
        register_s, judge_s = (median(column) for column in zip(*rounds[1:], strict=True))
        print(f"{case.name}: registration {register_s:.2f} s, QA {judge_s:.2f} s, {judge_s / register_s:.1f} times")


if __name__ == "__main__":
    parts = {"planted": planted, "turned": turned, "apart": apart, "cbct": cbct, "mr": mr, "time": timing}
    for part in sys.argv[1:] or parts:
        with TemporaryDirectory() as folder:
            parts[part](Path(folder))
