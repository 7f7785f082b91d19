"""LDDMM-GAN on the public cohorts, always on scans that it was not trained on.

python benchmarks/learned.py hippocampus [--ants PYTHON]   Dice and folding
python benchmarks/learned.py ablation                      what the discriminator adds
python benchmarks/learned.py start                         what starting from the network saves the optimiser
python benchmarks/learned.py unfamiliar                    which unlike inputs are detected
python benchmarks/learned.py brain                         both forms beside the model-based LDDMM methods
python benchmarks/learned.py speed --ants PYTHON           the hippocampus network beside ANTs SyN, on ten pairs

PYTHON is the interpreter of an environment that has ANTsPy. `--keep DIR` keeps the models for the next run.
"""

import argparse
import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cases import Case, score
from learned_cases import as_dicom, case_of, clocked, measured, pairs_of, scans, trained
from scipy import ndimage

import isowarp
from isowarp.api.registration_models import RegistrationModel
from isowarp.geometry import Image
from isowarp.kernels.layers import Layer
from isowarp.learning.gan.generator import Guess, Stage, look
from isowarp.learning.gan.losses import velocity_gradient
from isowarp.learning.gan.views import View, between_centres, levels_of
from isowarp.registration.axes import Turn
from isowarp.registration.diffeomorphisms import exponential
from isowarp.registration.fields import densify, smallest_jacobian
from isowarp.registration.methods.lddmm import find_velocity
from isowarp.registration.problem import Problem
from isowarp.registration.report import Report
from isowarp.registration.scan import prepare
from isowarp.settings import GeodesicShooting, StationaryLddmm
from isowarp.settings.learned import RegistrationTraining

# Scans 81 to 100 were used for tuning. Neighbours in the list may be one person's two sides, so they form no pair.
HIPPOCAMPUS_TAUGHT, HIPPOCAMPUS_PAIRS = scans("hippocampus")[:80], pairs_of(scans("hippocampus")[101:], (7, 14))
BRAIN_TAUGHT, BRAIN_PAIRS = scans("brain-2mm")[:13], pairs_of(scans("brain-2mm")[13:], (1,))
BRAIN_STEPS = 400


def hippocampus_model(keep: Path) -> RegistrationModel:
    return trained(keep / "hippocampus", HIPPOCAMPUS_TAUGHT, RegistrationTraining())


def syn(python: Path, pairs: list[tuple[Path, Path]]) -> tuple[np.ndarray, float]:
    threads = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(len(os.sched_getaffinity(0)))}
    command = [python, Path(__file__).with_name("peer_syn_pairs.py"), pairs[0][0].parents[1]]
    printed = subprocess.check_output([*command, *(p.name for pair in pairs for p in pair)], env=os.environ | threads)
    dice, walls_s, cores_s = np.transpose(json.loads(printed))
    print(
        f"  ANTs SyN: Dice {dice.mean():.4f} (worst {dice.min():.3f}), median {1e3 * np.median(walls_s):.0f} ms "
        f"({1e3 * np.median(cores_s):.0f} of processor)"
    )
    return dice, float(np.median(walls_s))


def compared(name: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    print(f"  Against {name}: Dice {np.mean(ours - theirs):+.4f}, better on {np.sum(ours > theirs)} of {len(ours)}")


def hippocampus(options: argparse.Namespace) -> None:
    cases, model = [case_of(*pair) for pair in HIPPOCAMPUS_PAIRS], hippocampus_model(options.keep)
    ours = measured("network alone", cases, model=model, refine=False)[0]
    measured("network after the linear stage", as_dicom(cases), model=model, refine=False)
    measured("refined", cases, model=model)
    measured("the default method", cases)
    if options.ants:
        compared("ANTs", ours, syn(options.ants, HIPPOCAMPUS_PAIRS)[0])


def ablation(options: argparse.Namespace) -> None:
    """The second seed shows how much two trainings differ by chance."""
    cases = [case_of(*pair) for pair in HIPPOCAMPUS_PAIRS]
    usual = measured("network alone", cases, model=hippocampus_model(options.keep), refine=False)[0]
    for name, weight, seed in (("0", 0, 0), ("0-seed-1", 0, 1), ("1", 1, 0)):
        settings = RegistrationTraining(adversarial=weight, seed=seed)
        other = trained(options.keep / f"hippocampus-adversarial-{name}", HIPPOCAMPUS_TAUGHT, settings)
        compared("the usual weight", measured("network alone", cases, model=other, refine=False)[0], usual)


def speed(options: argparse.Namespace) -> None:
    cases, model = [case_of(*pair) for pair in HIPPOCAMPUS_PAIRS[:10]], hippocampus_model(options.keep)
    ours_s = measured("network alone", cases, model=model, refine=False)[1]
    aligned_s = measured("network after the linear stage", as_dicom(cases), model=model, refine=False)[1]
    measured("refined", cases, model=model)
    measured("the default method", cases)
    if options.ants:
        theirs_s = syn(options.ants, HIPPOCAMPUS_PAIRS[:10])[1]
        print(
            f"  ANTs over the network: {theirs_s / ours_s:.1f} times; with the linear stage, {theirs_s / aligned_s:.1f}"
        )


def start(options: argparse.Namespace) -> None:
    """Every row starts from the scans' centres, and lowers the same energy."""
    model = hippocampus_model(options.keep)
    rows = [from_both_starts(model, case_of(*pair)) for pair in HIPPOCAMPUS_PAIRS[:29]]
    for name in rows[0]:
        energy, dice, least, core_s = np.transpose([row[name] for row in rows])
        print(
            f"  {name}: energy {energy.mean():.4f}, Dice {dice.mean():.4f}, {1e3 * np.median(core_s):.1f} ms of "
            f"processor; least Jacobian before any unfolding {least.min():.3f}"
        )


def from_both_starts(model: RegistrationModel, case: Case) -> dict[str, tuple[float, ...]]:
    design, (fixed, moving) = model.upbringing.design, (prepare(one, "") for one in (case.fixed, case.moving))
    views = [View.whole(scan, design.shape, Turn()) for scan in (fixed, moving)]
    matrix, optimiser = between_centres(*views), model.optimiser(fixed.grid.spacing)
    problem = Problem(fixed, moving, matrix, "correlation", None, Report())
    stage = Stage(levels_of(design, *views, matrix)[-1], design.kernel_mm, design.settings.smoothness)
    prediction, _, network_s = clocked(model.predict, fixed, moving, matrix, fixed)
    nodes = prediction.velocity.grid
    spacing_mm = np.float32(nodes.spacing)

    def scored(found: Layer, core_s: float) -> tuple[float, ...]:
        velocity = found.on(nodes, cubic=True).values
        field = exponential(velocity, spacing_mm)
        energy = look(stage.level, Guess(velocity, velocity, field))[0].mismatch
        energy += velocity_gradient(stage, velocity, velocity, stationary=False)[1]
        dice = score(case, densify(field, nodes, matrix, case.fixed.grid))["Dice"]
        return float(energy), dice, float(smallest_jacobian(field, spacing_mm).min()), core_s

    rows = {"network alone": scored(prediction.velocity, network_s)}
    for name, given, levels, counts in (
        ("network", prediction.velocity, 1, (1, 4)),
        ("rest", None, 3, (1, 2, 4, 10, 30)),
    ):
        for count in counts:
            settings = replace(optimiser, levels=levels, iterations=count)
            found, _, core_s = clocked(find_velocity, problem, settings, given)
            rows[f"from {name}, {count} steps at the finest level"] = scored(found, core_s + network_s * bool(given))
    return rows


def unfamiliar(options: argparse.Namespace) -> None:
    model, cases = hippocampus_model(options.keep), [case_of(*pair) for pair in HIPPOCAMPUS_PAIRS[:29]]
    brain, noise = isowarp.read(BRAIN_TAUGHT[0]), np.random.default_rng(0)

    def elsewhere(image: Image) -> np.ndarray:
        corner = noise.integers(15, np.subtract(brain.grid.shape, 35))
        indices = np.indices(image.grid.shape) / 2 + corner[:, None, None, None]
        return ndimage.map_coordinates(brain.voxels, indices, order=1)

    changes = {
        "unchanged": lambda i: i,
        "inverted contrast": lambda i: replace(i, voxels=i.voxels.max() - i.voxels),
        "upside down": lambda i: replace(i, voxels=i.voxels[::-1, :, ::-1]),
        "another part of a brain": lambda i: replace(i, voxels=elsewhere(i)),
        "spacing wrong by 1.5": lambda i: replace(i, grid=replace(i.grid, spacing=np.multiply(i.grid.spacing, 1.5))),
        "half of the scan": lambda i: Image(i.voxels[:, :24], i.grid.cropped(np.s_[:, :24, :])),
        "noise of half the contrast": lambda i: replace(i, voxels=noise.normal(i.voxels, 0.5 * i.voxels.std())),
    }

    def caught(fixed: Image, moving: Image) -> bool:
        try:
            result = isowarp.register(fixed, moving, model=model, refine=False)
        except isowarp.InputError:
            return True
        return bool(result.unfamiliar) or result.status != "succeeded"

    for name, change in changes.items():
        both = sum(caught(change(case.fixed), change(case.moving)) for case in cases)
        one = sum(caught(case.fixed, change(case.moving)) for case in cases)
        print(f"  {name}: of {len(cases)} pairs, {both} flagged or refused; {one} if only one image is so", flush=True)


def brain(options: argparse.Namespace) -> None:
    cases = [case_of(*pair) for pair in BRAIN_PAIRS]
    for form, method in (("svf", StationaryLddmm()), ("epdiff", GeodesicShooting())):
        model = trained(options.keep / f"brain-{form}", BRAIN_TAUGHT, RegistrationTraining(form, steps=BRAIN_STEPS))
        measured("network alone", cases, model=model, refine=False)
        measured("network after the linear stage", as_dicom(cases), model=model, refine=False)
        measured("refined", cases, model=model)
        measured(method.label, cases, method=method)
    measured("the default method", cases)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (hippocampus, ablation, start, unfamiliar, brain, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--ants", type=Path)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        arguments.keep = arguments.keep or Path(temporary)
        for part in arguments.parts:
            parts[part](arguments)
