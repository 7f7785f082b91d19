"""X-ray to CT registration on simulated X-rays: accuracy, capture range, the verdict, and time.

python benchmarks/xray_accuracy.py [--scenes 10] [--starts 20] [--ct NAME] [--mode MODE] [--out FOLDER]
python benchmarks/xray_accuracy.py --timing
python benchmarks/xray_accuracy.py --report FOLDER

The full run is 200 starts on each CT in each of four modes, and 70 far starts; it wants a GPU. For a host without the
file formats, save the CTs with `--export FOLDER` and read them with `--folder FOLDER`. `--report` prints saved runs
again, and plots them as HTML.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from isolation import timed
from xray_cases import NAMES, export, load_ct, plot

from isowarp import InputError
from isowarp.geometry.poses import to_six
from isowarp.kernels.device import device_name
from isowarp.settings.xray import Locating
from isowarp.xray import evaluation
from isowarp.xray.location import find_pose
from isowarp.xray.model import Model, prepare_ct
from isowarp.xray.scenes import Scene, draw_scene

Run = dict[str, Any]
MODES = {
    "one view": (1, Locating(), (0, 60)),
    "two views": (2, Locating(), (0, 60)),
    "one view, contours only": (1, Locating(refine=False), (0, 60)),
    "one view, no search": (1, Locating(search_mm=0, search_degrees=0), (0, 60)),
    "one view, far starts": (1, Locating(), (60, 160)),
}
"""The number of views, the settings and the range of start errors. The last two provoke failures for the verdict."""


def runs_of(name: str, model: Model, scene: Scene, number: int, given: argparse.Namespace) -> Iterator[Run]:
    scenes, starts = given.scenes, given.starts
    for mode in given.mode or MODES:
        count, settings, (nearest, farthest) = MODES[mode]
        for index in range(0, starts, 3 if nearest else 1):
            random = np.random.default_rng([NAMES.index(name), number, index])
            error_mm = nearest + (farthest - nearest) * (index + (number + 0.5) / scenes) / starts
            start = evaluation.random_start(scene.true, scene.targets_mm, error_mm, random)
            xrays = scene.xrays if count == 2 else [scene.xrays[index % 2]]
            run = {"ct": name, "mode": mode, "scene": number, "index": index, "start": error_mm}
            try:
                pose = find_pose(model, xrays, settings=settings, start=start)
            except InputError:
                yield run | {"rpd": error_mm, "tre": error_mm, "verdict": "fail", "covered": []}
                continue
            compared = (pose.matrix, scene.true, scene.targets_mm)
            missed = to_six(scene.true, pose.pivot_mm) - [axis.value for axis in pose.offset]
            yield run | {
                "rpd": evaluation.reprojection_distance_mm(*compared, [xray.camera for xray in xrays]),
                "tre": evaluation.target_error_mm(*compared),
                "verdict": pose.verdict,
                "reasons": pose.reasons,
                "agreement": pose.solution.fit.agreements.min(),
                "rival": pose.solution.rival,
                "covered": (np.abs(missed) <= [axis.uncertainty for axis in pose.offset]).tolist(),
                "seconds": pose.timings_s["total"],
            }


def scored(runs: list[Run]) -> tuple[np.ndarray, float]:
    """One view is judged by reprojection distance within 2 mm, and two by 3D error within 1 mm."""
    key, limit_mm = ("tre", 1.0) if runs[0]["mode"] == "two views" else ("rpd", 2.0)
    return np.array([run[key] for run in runs]), limit_mm


def report(runs: list[Run]) -> dict[str, np.ndarray]:
    print("| Mode | CT | Starts | Success | Mean of successes (mm) | Mean mTRE (mm) | Capture range (mm) | Failures flagged | Successes flagged | Intervals that hold |")  # fmt: skip # noqa: E501
    errors_by_mode = {}
    for mode in MODES:
        for name in (*NAMES, "all"):
            if not (some := [run for run in runs if run["mode"] == mode and name in (run["ct"], "all")]):
                continue
            errors, limit_mm = scored(some)
            summary = evaluation.summarise([run["start"] for run in some], errors, limit_mm)
            good, flagged = errors <= limit_mm, np.array([run["verdict"] != "pass" for run in some])
            successes = [run for run, succeeded in zip(some, good, strict=True) if succeeded]
            tre, covered = (np.mean([run[key] for run in successes] or [np.nan]) for key in ("tre", "covered"))
            print(
                f"| {mode} | {name} | {len(some)} | {summary.success_rate:.1%} | {summary.mean_mm or np.nan:.2f} ± "
                f"{summary.deviation_mm or 0:.2f} | {tre:.2f} | {summary.capture_range_mm:g} | {flagged[~good].sum()} "
                f"of {(~good).sum()} | {flagged[good].sum()} of {good.sum()} | {covered:.1%} |"
            )
            errors_by_mode[mode] = errors
    for other in ("one view, contours only", "one view, no search"):
        if other in errors_by_mode and len(errors_by_mode[other]) == len(errors_by_mode.get("one view", ())):
            print(
                f"One view against {other}:", evaluation.paired_test(errors_by_mode["one view"], errors_by_mode[other])
            )
    return errors_by_mode


def time_two_views(name: str, folder: Path | None) -> None:
    ct = load_ct(name, folder)
    scene, random = draw_scene(ct, 0), np.random.default_rng(0)
    first_s = timed(lambda: find_pose(ct, scene.xrays))[1]
    print(f"{name} on {device_name()}: first run {first_s:.1f} s")
    for error_mm in (10, 30, 60):
        starts = [evaluation.random_start(scene.true, scene.targets_mm, error_mm, random) for _ in range(3)]
        runs = [find_pose(ct, scene.xrays, start=start).timings_s for start in starts]
        stages = ", ".join(f"{stage} {median(run[stage] for run in runs):.3f} s" for stage in runs[0])
        print(f"  warm, from {error_mm} mm, median of 3: {stages}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ct", choices=NAMES, action="append")
    parser.add_argument("--mode", choices=MODES, action="append")
    parser.add_argument("--scenes", type=int, default=10)
    parser.add_argument("--starts", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the first scene")
    parser.add_argument("--part", type=int, nargs=2, default=(0, 1), help="K N: every Nth scene from the Kth")
    parser.add_argument("--timing", action="store_true")
    for option in ("--out", "--folder", "--export", "--report"):
        parser.add_argument(option, type=Path)
    given = parser.parse_args()
    if given.export:
        export(given.export)
    elif given.report:
        saved = [
            json.loads(line) for path in sorted(given.report.glob("*.jsonl")) for line in path.read_text().splitlines()
        ]
        plot(report(saved), given.report / "errors.html")
    elif given.timing:
        for name in given.ct or NAMES[:1]:
            time_two_views(name, given.folder)
    else:
        everything: list[Run] = []
        models = {name: prepare_ct(load_ct(name, given.folder)) for name in given.ct or NAMES}
        for number, name in product(range(given.part[0], given.scenes, given.part[1]), models):
            scene = draw_scene(models[name].ct, 100 * NAMES.index(name) + given.seed + number)
            found = list(runs_of(name, models[name], scene, number, given))
            everything += found
            if given.out:
                given.out.mkdir(parents=True, exist_ok=True)
                with (given.out / f"{name}-{given.part[0]}.jsonl").open("a") as file:
                    file.writelines(json.dumps(run) + "\n" for run in found)
        report(everything)
