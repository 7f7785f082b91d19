"""The ablation of Jaganathan et al., on patients outside all training and adaptation.

python benchmarks/xray_learned.py --out FOLDER [--row NAME] [--size full] [--steps N] [--adaptation-steps N]
python benchmarks/xray_learned.py --out FOLDER --in-use

No X-ray here is real. The unpaired "real" domain is `xray.simulation`, the other forward model: adaptation sees its
X-rays of the training CTs, and the test its X-rays of the pelvis, the pancreas and the head phantom. Each row is the
networks and the point-to-plane solver alone, from one view of known polarity. The design was tried on other scenes of
the same three CTs. Models and errors are kept in FOLDER, and a run goes on
from what it finds there. `--in-use` runs the full model inside `locate`, beside the default.
"""

import argparse
import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cases import PUBLIC_DATA, unpacked
from jax import Array
from scipy import stats
from xray_cases import NAMES, load_ct, plot

import isowarp
from isowarp import Image, phantoms
from isowarp.api.xray_models import XrayModel
from isowarp.geometry.poses import to_six
from isowarp.geometry.projection import Radiograph
from isowarp.settings.xray import XrayTraining
from isowarp.xray import evaluation
from isowarp.xray.learned.validation import SUCCESS_MM, Trial, trials_of
from isowarp.xray.matching import Comparison, Matcher
from isowarp.xray.scenes import draw_scene

UNMOVED, DEFAULT, BASE, FULL, UNWEIGHTED = "not registered", "patch matcher", "randomisation", "all", "equal weights"
ROWS = (UNMOVED, DEFAULT, "no randomisation", BASE, "longer", "feature adaptation", "style transfer", FULL, UNWEIGHTED)
"""The four after BASE go on from it for the same number of steps; "longer" does so without any adaptation. UNWEIGHTED
is FULL without its weighting network."""
SCENES, STARTS = 6, 60


@cache
def training_cts() -> list[Image]:
    with TemporaryDirectory() as scratch:
        sets = (("popi-4dct", "00"), ("ge-tilt-uneven", ""), ("ct-mr-pet-nifti", "CT"))
        cts = [isowarp.read(unpacked(name, Path(scratch)) / part) for name, part in sets]
    lung = isowarp.read(PUBLIC_DATA / "pairs" / "lung-followup" / "fixed.nii.gz")
    return [*cts, lung, phantoms.scan(phantoms.torso_grid((128, 128, 160))).image]


@cache
def unpaired_xrays() -> list[Radiograph]:
    cts = enumerate(training_cts())
    return [xray for number, ct in cts for seed in range(6) for xray in draw_scene(ct, 2000 + 10 * number + seed).xrays]


@cache
def trials() -> list[Trial]:
    found = []
    for number, name in enumerate(NAMES):
        ct = load_ct(name)
        scenes = [draw_scene(ct, 1000 + 10 * number + seed) for seed in range(SCENES)]
        found += trials_of(isowarp.prepare_ct(ct), scenes, STARTS, 1000 + number)
    return found


def model_of(row: str, out: Path, settings: XrayTraining) -> XrayModel:
    if (out / row / "model.json").exists():
        found = isowarp.load_xray_model(out / row)
        steps = settings.steps if row in ("no randomisation", BASE) else settings.adaptation_steps
        if (found.card.settings["size"], found.card.steps) != (settings.size, steps):
            raise SystemExit(f"{out / row} was trained with another size or number of steps; use another folder.")
        return found
    if row in ("no randomisation", BASE):
        return isowarp.train_xray(training_cts(), out / row, settings=replace(settings, randomise=row == BASE))
    base, further = model_of(BASE, out, settings), replace(settings, steps=0, seed=1)
    if row == "longer":
        further = replace(further, steps=settings.adaptation_steps, learning_rate=settings.learning_rate / 4)
        return isowarp.train_xray(training_cts(), out / row, base=base, settings=further)
    further = replace(further, adapt_features=row != "style transfer", transfer_style=row != "feature adaptation")
    return isowarp.train_xray(training_cts(), out / row, xrays=unpaired_xrays(), base=base, settings=further)


def errors_of(row: str, out: Path, settings: XrayTraining) -> np.ndarray:
    if row == UNMOVED:
        return np.array([trial.error_mm(trial.start) for trial in trials()])
    model = None if row == DEFAULT else model_of(FULL if row == UNWEIGHTED else row, out, settings)

    def equally(seen: Comparison) -> tuple[Array, Array]:
        places, weights = model.correspondences(seen)
        return places, np.asarray(weights) > 0

    if not (path := out / f"{row} {model.card.weights_sha256[:12] if model else 'untrained'}.json").exists():
        matcher = replace(model, correspondences=equally) if row == UNWEIGHTED else model or Matcher()
        path.write_text(json.dumps([trial.error_alone_mm(matcher) for trial in trials()]))
    return np.array(json.loads(path.read_text()))


def ablation(rows: list[str], out: Path, settings: XrayTraining) -> None:
    print(f"| Row | Success | {' | '.join(NAMES)} | mRPD of successes (mm) | Median mRPD (mm) | Training |")
    errors = {}
    for row in rows:
        errors[row] = found = errors_of(row, out, settings)
        good, told = found[found <= SUCCESS_MM], "none"
        if row not in (UNMOVED, DEFAULT, UNWEIGHTED):
            card = model_of(row, out, settings).card
            told = f"{card.parameters:,} parameters, {card.steps} steps, {card.seconds:.0f} s on {card.device}"
        each = " | ".join(f"{share:.1%}" for share in (found <= SUCCESS_MM).reshape(len(NAMES), -1).mean(1))
        figures = f"{good.mean():.2f} ± {good.std():.2f} | {np.median(found):.2f}"
        print(f"| {row} | {len(good) / len(found):.1%} | {each} | {figures} | {told} |", flush=True)
    for row in [row for row in rows if FULL in rows and row != FULL]:
        ours, theirs = errors[FULL] <= SUCCESS_MM, errors[row] <= SUCCESS_MM
        won, lost = int((ours & ~theirs).sum()), int((theirs & ~ours).sum())
        mcnemar = stats.binomtest(won, won + lost).pvalue if won + lost else 1
        # Starts in one view share its faults, so the views' medians are the more cautious test.
        by_view = (np.median(errors[key].reshape(len(NAMES), -1, 2 * SCENES), 1).ravel() for key in (FULL, row))
        print(f"{FULL} against {row}: wins {won} starts and loses {lost} (McNemar p = {mcnemar:.2g})")
        print("  by start:", evaluation.paired_test(errors[FULL], errors[row]))
        print("  by view:", evaluation.paired_test(*by_view))
    plot(errors, out / "errors.html")


def in_use(model: XrayModel) -> None:
    print("| Contours by | Starts | Within 2 mm | Mean mRPD (mm) | Failures flagged | Successes flagged | Intervals that hold |")  # fmt: skip # noqa: E501
    for name, matcher in ((FULL, model), (DEFAULT, None)):
        runs = []
        for trial in trials()[::5]:
            pose = isowarp.locate(trial.ct, trial.scene.xrays[trial.number], start=trial.start, model=matcher)
            missed = to_six(trial.scene.true, pose.pivot_mm) - [axis.value for axis in pose.offset]
            held = np.mean(np.abs(missed) <= [axis.uncertainty for axis in pose.offset])
            runs.append((trial.error_mm(pose.matrix), pose.verdict != "pass", held))
        errors, flagged, held = np.array(runs).T
        good = errors <= 2
        print(
            f"| {name} | {len(runs)} | {good.sum()} | {errors[good].mean():.2f} | {flagged[~good].sum():.0f} of "
            f"{(~good).sum()} | {flagged[good].sum():.0f} of {good.sum()} | {held[good].mean():.1%} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--row", choices=ROWS, action="append")
    parser.add_argument("--size", choices=("small", "full"), default="small")
    parser.add_argument("--steps", type=int, default=XrayTraining.steps)
    parser.add_argument("--adaptation-steps", type=int, default=XrayTraining.adaptation_steps)
    parser.add_argument("--in-use", action="store_true")
    given = parser.parse_args()
    chosen = XrayTraining(given.size, given.steps, given.adaptation_steps)
    if given.in_use:
        in_use(model_of(FULL, given.out, chosen))
    else:
        given.out.mkdir(parents=True, exist_ok=True)
        ablation(given.row or list(ROWS), given.out, chosen)
