"""Training and scoring for the benchmarks of learned registration."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from cases import PUBLIC_DATA, Case, score

import isowarp
from isowarp.api.registration_models import RegistrationModel, Source, load_registration_model, train_registration
from isowarp.settings.learned import RegistrationTraining

T = TypeVar("T")


def clocked(work: Callable[..., T], *args: object, **options: object) -> tuple[T, float, float]:
    """The result, the seconds that passed, and the processor's seconds."""
    began, used = time.perf_counter(), time.process_time()
    return work(*args, **options), time.perf_counter() - began, time.process_time() - used


def scans(cohort: str) -> list[Path]:
    return sorted((PUBLIC_DATA / "cohorts" / cohort / "images").iterdir())


def pairs_of(paths: Sequence[Path], offsets: Sequence[int]) -> list[tuple[Path, Path]]:
    return [(path, paths[(k + offset) % len(paths)]) for offset in offsets for k, path in enumerate(paths)]


def case_of(*paths: Path) -> Case:
    ours, theirs = (isowarp.read(path.parents[1] / "labels" / path.name) for path in paths)
    return Case(paths[0].name, isowarp.read(paths[0]), isowarp.read(paths[1]), labels=(ours, theirs))


def as_dicom(cases: Sequence[Case]) -> list[Case]:
    """With a frame of reference, as in the platform, so that the network follows the linear stage."""
    return [replace(c, fixed=replace(c.fixed, grid=replace(c.fixed.grid, frame_of_reference="1.2.3"))) for c in cases]


def trained(folder: Path, images: Sequence[Source], settings: RegistrationTraining) -> RegistrationModel:
    """A model that the folder already holds is used as it is."""
    spent = ""
    if not (folder / "model.json").exists():
        used = time.process_time()
        train_registration(images, folder, settings=settings)
        spent = f"; {time.process_time() - used:.0f} core-seconds with reading, aligning and compiling"
    model = load_registration_model(folder)
    card, design = model.card, model.upbringing.design
    if design.settings != settings:
        raise SystemExit(f"{folder} holds a model with other settings.")
    if "discriminator" in card.curves:
        spent += f"; the discriminator's loss ended at {np.mean(card.curves['discriminator'][-20:]):.2f}"
    print(
        f"{folder.name}: {design.settings.size}, {card.parameters:,} parameters, shape {design.shape} at "
        f"{design.scale_mm:.2f} mm, {len(card.training_sha256)} scans, {card.steps} steps in {card.seconds:.0f} s on "
        f"{card.device}{spent}",
        flush=True,
    )
    return model


def measured(name: str, cases: Sequence[Case], **options: object) -> tuple[np.ndarray, float]:
    """Prints one row, and gives each pair's Dice and the median seconds, which leave out compiling."""
    isowarp.register(cases[0].fixed, cases[0].moving, **options)
    rows = []
    for case in cases:
        result, wall_s, core_s = clocked(isowarp.register, case.fixed, case.moving, **options)
        scores = score(case, result.field)
        flags = bool(result.unfamiliar), result.status != "succeeded", "linear" in result.timings_s
        rows.append((scores["Dice"], scores["folded %"], wall_s, core_s, *flags))
    dice, folded, walls_s, cores_s, unfamiliar, diverged, aligned = np.transpose(rows)
    print(
        f"  {name}: Dice {dice.mean():.4f} (worst {dice.min():.3f}), at most {folded.max():.3f}% folded, median "
        f"{1e3 * np.median(walls_s):.1f} ms ({1e3 * np.median(cores_s):.1f} of processor), mean "
        f"{1e3 * walls_s.mean():.1f} ms; of {len(cases)} pairs {unfamiliar.sum():.0f} unfamiliar, "
        f"{diverged.sum():.0f} diverged, {aligned.sum():.0f} through the linear stage",
        flush=True,
    )
    return dice, float(np.median(walls_s))
