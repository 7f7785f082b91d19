"""Multi-atlas segmentation on the public cohorts. No method sees the labels that score it.

python benchmarks/atlases.py prostate [--registration NAME]   leave one out, with the paper's comparison
python benchmarks/atlases.py hippocampus [--ants PYTHON]      20 atlases and the next 30 targets
python benchmarks/atlases.py brain                            accuracy, and peak memory against the atlases' number
python benchmarks/atlases.py speed --ants PYTHON              the whole job beside ANTs, on two targets

PYTHON is the interpreter of an environment that has ANTsPy. `--keep DIR` keeps registrations and ANTs' labels.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np
from cases import PUBLIC_DATA
from isolation import in_new_process, peak_gb, timed
from scipy import ndimage, stats
from sklearn.metrics import roc_auc_score

import isowarp
from isowarp.api.segmentation import Segmentation, read_atlases, segment, validate_atlases
from isowarp.qa.overlap import dice
from isowarp.settings.segmentation import FUSION_LABELS, Measure, MultiAtlas, Region
from isowarp.settings.validation import Validation

COHORTS = PUBLIC_DATA / "cohorts"
TUNED_ON = ("14", "17", "18", "19", "27", "32", "35")
WRONG_MM = {"prostate": 3.0, "hippocampus": 1.0}


def names(cohort: str) -> list[str]:
    return sorted(path.name for path in (COHORTS / cohort / "images").iterdir())


def library_of(cohort: str, chosen: list[str], scratch: Path) -> Path:
    folder = scratch / f"{cohort}-{len(chosen)}"
    for part, name in product(("images", "labels"), chosen):
        (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / part / name).symlink_to(COHORTS / cohort / part / name)
    return folder


def case(cohort: str, name: str) -> tuple[isowarp.Image, np.ndarray]:
    return isowarp.read(COHORTS / cohort / "images" / name), isowarp.read(COHORTS / cohort / "labels" / name).voxels


def mean_dice(found: np.ndarray, drawn: np.ndarray) -> float:
    return mean(dice(found == label, drawn == label) for label in np.unique(drawn)[1:])


def contour_points(result: Segmentation, drawn: np.ndarray, wrong_mm: float) -> Iterator[np.ndarray]:
    """For each surface voxel of the result: its uncertainty, and whether the drawn surface is further than that."""
    for finding in result.structures:
        ours, theirs = (
            m & ~ndimage.binary_erosion(m) for m in (result.labels.voxels == finding.label, drawn == finding.label)
        )
        away_mm = ndimage.distance_transform_edt(~theirs, result.image.grid.spacing)
        yield np.c_[result.uncertainty.voxels[ours], away_mm[ours] > wrong_mm]


def report_trust(cohort: str, results: Iterator[tuple[Segmentation, np.ndarray]]) -> None:
    """Whether the uncertainty finds the wrong places, and the expected Dice the wrong cases."""
    points, voxels, promised = [], [], []
    for result, drawn in results:
        points += contour_points(result, drawn, WRONG_MM[cohort])
        found = result.labels.voxels
        either = (found > 0) | (drawn > 0)
        voxels.append(np.c_[result.uncertainty.voxels[either], (found != drawn)[either]])
        promised += [
            (f.expected.dice, f.expected.low_dice or 0, dice(found == f.label, drawn == f.label))
            for f in result.structures
            if f.expected
        ]
    spread, wrong = np.concatenate(points).T
    print(
        f"Uncertainty on the contour: {spread[wrong > 0].mean():.2f} mm where it is over {WRONG_MM[cohort]:g} mm off "
        f"({wrong.mean():.0%} of it) and {spread[wrong == 0].mean():.2f} mm elsewhere, "
        f"AUROC {roc_auc_score(wrong, spread):.3f}"
    )
    print(f"Mislabelled voxels, within either structure: AUROC {roc_auc_score(*np.concatenate(voxels).T[::-1]):.3f}")
    expected, low, actual = np.transpose(promised)
    print(
        f"Expected Dice: mean {expected.mean():.3f} for an actual {actual.mean():.3f}, mean error "
        f"{np.abs(expected - actual).mean():.3f}, r = {np.corrcoef(expected, actual)[0, 1]:.2f}"
        + (f", {np.mean(actual >= low):.0%} above their low bound" if low.any() else "")
    )


def prostate(options: argparse.Namespace, scratch: Path) -> None:
    settings = MultiAtlas(registration=options.registration)
    grid = [{"measure": measure, "region": region} for measure, region in product(get_args(Measure), get_args(Region))]
    weighted = [
        MultiAtlas(fusion, settings.registration, **one) for one in grid for fusion in ("probabilistic", "best")
    ]
    library = read_atlases(COHORTS / "prostate", cache=options.keep)
    found = validate_atlases(library, settings=settings, variants=[*settings.with_each_fusion(), *weighted])

    def scores(variant: str) -> np.ndarray:
        return np.array([trial.scores[variant].dice for trial in found.trials])

    others = np.array([trial.target not in TUNED_ON for trial in found.trials])
    print(f"Prostate, {options.registration}: one atlas alone {mean(d for t in found.trials for d in t.dice):.3f}")
    for one in settings.with_each_fusion():
        score, each = found.mean_score(one.variant), scores(one.variant)
        print(
            f"  {FUSION_LABELS[one.fusion]}: Dice {score.dice:.3f} (worst {each.min():.3f}, not tuned on "
            f"{each[others].mean():.3f}), surface distance {score.mean_mm:.2f} mm, 95% {score.hausdorff_95_mm:.1f} mm"
        )
    for probabilistic, best in zip(weighted[::2], weighted[1::2], strict=True):
        ours = scores(probabilistic.variant)
        tests = ", ".join(
            f"{other} p = {stats.wilcoxon(ours, scores(other)).pvalue:.2g}" for other in ("equal", "staple")
        )
        print(
            f"  {probabilistic.comparison}: r = {correlation(found, probabilistic):.2f}, "
            f"probabilistic {ours.mean():.3f}, most similar {scores(best.variant).mean():.3f}; against {tests}"
        )
    if settings == MultiAtlas():
        cases = (case("prostate", name) for name in names("prostate"))
        report_trust("prostate", ((segment(image, library, validation=found), drawn) for image, drawn in cases))


def correlation(found: Validation, settings: MultiAtlas) -> float:
    rows = found.centred(found.structures[0], settings.comparison)
    return float(np.corrcoef(*map(np.concatenate, zip(*rows, strict=True)))[0, 1])


def run_ants(python: Path, targets: list[str], out: Path) -> None:
    threads = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(len(os.sched_getaffinity(0)))}
    script = Path(__file__).with_name("peer_ants_fusion.py")
    subprocess.run([python, script, COHORTS / "hippocampus", out, "20", *targets], check=True, env=os.environ | threads)


def hippocampus(options: argparse.Namespace, scratch: Path) -> None:
    every = names("hippocampus")
    library = read_atlases(library_of("hippocampus", every[:20], scratch), cache=options.keep)
    cases = {name: case("hippocampus", name) for name in every[20:50]}
    results = [(segment(image, library), drawn) for image, drawn in cases.values()]
    ours = np.array([mean_dice(result.labels.voxels, drawn) for result, drawn in results])
    print(f"Hippocampus, the default: Dice {ours.mean():.3f} (worst {ours.min():.3f})")
    report_trust("hippocampus", iter(results))
    for fusion in options.fusions:
        found = ((segment(image, library, settings=MultiAtlas(fusion)), drawn) for image, drawn in cases.values())
        print(f"  {FUSION_LABELS[fusion]}: {mean(mean_dice(r.labels.voxels, drawn) for r, drawn in found):.3f}")
    if options.ants:
        out = (options.keep or scratch) / "ants"
        if missing := [name for name in cases if not (out / name).exists()]:
            run_ants(options.ants, missing, out)
        theirs = np.array([mean_dice(isowarp.read(out / name).voxels, drawn) for name, (_, drawn) in cases.items()])
        print(
            f"ANTs with joint label fusion: {theirs.mean():.3f}; ours is better on {np.sum(ours > theirs)} of "
            f"{len(ours)}, p = {stats.wilcoxon(ours, theirs).pvalue:.2g}"
        )


def one_brain(folder: Path, name: str) -> str:
    (image, drawn), library = case("brain-2mm", name), read_atlases(folder)
    result, seconds = timed(lambda: segment(image, library))
    return (
        f"Brain {name}, {len(library.names)} atlases, {len(library.labels)} structures: Dice "
        f"{mean_dice(result.labels.voxels, drawn):.3f}, peak memory {peak_gb():.2f} GB, {seconds:.0f} s"
    )


def brain(options: argparse.Namespace, scratch: Path) -> None:
    """Each library runs twice, since the first run may also compile, which takes memory of its own."""
    *atlases, target = names("brain-2mm")
    for count in (6, 18):
        folder = library_of("brain-2mm", atlases[:count], scratch)
        for _ in range(2):
            print(in_new_process(one_brain, folder, target), flush=True)


def speed(options: argparse.Namespace, scratch: Path) -> None:
    """From images in memory to labels: 20 registrations and the fusion. Programs are compiled on a third target."""
    every = names("hippocampus")
    folder, targets = library_of("hippocampus", every[:20], scratch), every[20:22]
    segment(case("hippocampus", every[50])[0], read_atlases(folder))
    library, reading_s = timed(lambda: read_atlases(folder))
    images, used_s = [case("hippocampus", name)[0] for name in targets], time.process_time()
    ours = mean(timed(lambda image=image: segment(image, library))[1] for image in images)
    used_s = (time.process_time() - used_s) / len(targets)
    print(f"Isowarp: {ours:.2f} s a target ({used_s:.2f} core-seconds), and {reading_s:.2f} s once to read the library")
    if options.ants:
        run_ants(options.ants, targets, scratch / "ants")
        theirs = [json.loads((scratch / "ants" / f"{name}.json").read_text()) for name in targets]
        wall_s, cpu_s = (mean(one[clock] for one in theirs) for clock in ("wall", "cpu"))
        print(f"ANTs: {wall_s:.1f} s a target ({cpu_s:.1f} core-seconds), {wall_s / ours:.1f} times as long")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (prostate, hippocampus, brain, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--registration", default="deformable")
    parser.add_argument("--fusions", nargs="*", default=[], choices=FUSION_LABELS, help="Others for the hippocampus.")
    parser.add_argument("--ants", type=Path)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        parts[arguments.part](arguments, Path(temporary))
