"""The error estimate and the verdict against real landmarks, pooled over good and bad registrations.

python benchmarks/qa_landmarks.py [--fields FOLDER] [--makers NAME ...] [--popi]

Needs `picsl-greedy` and `itk-elastix`. The fields take about 15 minutes to make, and are kept in `--fields`. The mask
is a 10 mm ball around each fixed landmark, which says where to look and not what is true there. Each pair's second
opinions are sought once; one of its fields also goes through the `isowarp qa` command, which must say the same.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cases import Case, load_pair, pair_names, popi_cases
from qa_pool import OURS, PEERS, pool
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score

import isowarp
from isowarp import DisplacementField, Image, Landmarks
from isowarp.qa.references import landmark_errors_mm

MASK_RADIUS_MM = 10


@dataclass(frozen=True)
class Judged:
    name: str
    verdict: str
    true_mm: np.ndarray
    error_mm: np.ndarray
    bound_mm: np.ndarray
    ssim: np.ndarray


def mask_around(image: Image, points_mm: np.ndarray) -> Image:
    distances_mm, _ = KDTree(points_mm).query(image.grid.points(), distance_upper_bound=MASK_RADIUS_MM)
    return Image(np.isfinite(distances_mm), image.grid)


def judge_pool(case: Case, folder: Path, makers: tuple[str, ...]) -> Iterator[Judged]:
    marks = Landmarks(*np.concatenate([(part.fixed_mm, part.moving_mm) for part in case.landmarks.values()], axis=1))
    mask, opinions = mask_around(case.fixed, marks.fixed_mm), isowarp.consult(case.fixed, case.moving)
    nearest = tuple(np.rint(case.fixed.grid.to_index(marks.fixed_mm)).astype(int).T)
    for name, field in pool(case, folder, makers):
        quality = isowarp.judge(case.fixed, case.moving, field, mask, opinions=opinions)
        if name == "waves-1":
            by_command = command_record(case, field, mask)
            if by_command["verdict"] != quality.verdict or abs(by_command["error_mm"] - quality.error_mm) > 0.02:
                sys.exit(f"The command says otherwise: {by_command['reasons']}")
        maps = (quality.error, quality.bound, quality.assessment.ssim)
        true_mm = landmark_errors_mm(field, marks)
        print(
            f"{case.name:14} {name:24} true {true_mm.mean():5.2f}  estimated {quality.error_mm:5.2f} mm  "
            f"{quality.verdict:6} {quality.reasons[0]}",
            flush=True,
        )
        yield Judged(name, quality.verdict, true_mm, *(image.voxels[nearest] for image in maps))


def command_record(case: Case, field: DisplacementField, mask: Image) -> dict:
    with TemporaryDirectory() as scratch:
        for name, image in (("fixed", case.fixed), ("moving", case.moving), ("mask", mask)):
            isowarp.write_image(image, f"{scratch}/{name}.nii")
        isowarp.write_transform(field, f"{scratch}/field.nii")
        words = "qa fixed.nii moving.nii --transform field.nii --mask mask.nii --tolerance-mm 3 --out ."
        subprocess.run(
            [sys.executable, "-m", "isowarp_cli", *words.split()], cwd=scratch, check=True, capture_output=True
        )
        return json.loads(Path(scratch, "qa.json").read_text())


def report(title: str, rows: list[Judged]) -> None:
    true, error, bound, ssim = (
        np.concatenate([getattr(row, name) for row in rows]) for name in ("true_mm", "error_mm", "bound_mm", "ssim")
    )
    print(
        f"{title}: {len(rows)} fields, {len(true)} points, {np.mean(true > 3):.0%} over 3 mm\n"
        f"  AUROC {roc_auc_score(true > 3, error):.3f} (SSIM {roc_auc_score(true > 3, -ssim):.3f}); "
        f"the bound covers {np.mean(true <= bound):.1%}, or {np.mean((true <= bound)[np.isfinite(bound)]):.1%} "
        f"where finite; its median under 2 mm is {np.median(bound[true < 2]):.2f} mm"
    )
    for low, high in ((0, 2), (2, 4.5), (4.5, 6), (6, np.inf)):
        verdicts = Counter(row.verdict for row in rows if low <= row.true_mm.mean() < high)
        print(
            f"  mean error {low} to {high} mm: " + ", ".join(f"{verdicts[v]} {v}" for v in ("pass", "review", "fail"))
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fields", type=Path)
    parser.add_argument("--makers", nargs="+", choices=(*OURS, *PEERS), default=(*OURS, *PEERS))
    parser.add_argument("--popi", action="store_true", help="the 4DCT, in place of the liver and the lung")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        pairs = map(load_pair, pair_names("liver") + pair_names("lung"))
        cases = popi_cases(Path(scratch), ("30", "50", "70")) if arguments.popi else pairs
        folder, makers = arguments.fields or Path(scratch), tuple(arguments.makers)
        judged = {case.name: list(judge_pool(case, folder, makers)) for case in cases}
    for group in sorted({name.partition("-")[0] for name in judged}):
        report(group, [row for name, rows in judged.items() if name.startswith(group) for row in rows])
    pooled = [row for rows in judged.values() for row in rows]
    report("Isowarp's default alone", [row for row in pooled if row.name == "deformable"])
    report("Pooled", pooled)
