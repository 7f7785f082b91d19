"""Training an LDDMM-GAN into a folder, and loading one."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from isowarp.api.registration_scores import scores_of
from isowarp.api.trained import Source, check_unseen, loaders_of, write_trained
from isowarp.errors import InputError
from isowarp.geometry import Provenance
from isowarp.io.models import CARD_FILE, CheckpointFile, ModelCard, array_sha256, read_model
from isowarp.kernels.device import cores_for_jax
from isowarp.learning.gan.cohort import Cohort, Loader, check_alike
from isowarp.learning.gan.generator import untrained
from isowarp.learning.gan.lessons import Lessons, first_state
from isowarp.learning.gan.predictor import TrainedGenerator, Upbringing
from isowarp.learning.training import train
from isowarp.learning.trees import filled
from isowarp.progress import Progress, between, silent
from isowarp.settings.learned import RegistrationTraining, check_scan_counts


@dataclass(frozen=True, eq=False)
class RegistrationModel(TrainedGenerator):
    card: ModelCard = field(repr=False)

    def record(self) -> dict[str, Any]:
        return super().record() | {"weights_sha256": self.card.weights_sha256}


def load_registration_model(folder: str | Path) -> RegistrationModel:
    """For the `model` of `register`."""
    card, weights = read_model(Path(folder), RegistrationTraining.name)
    try:
        upbringing = TypeAdapter(Upbringing).validate_python(card.design)
    except ValueError as error:
        raise InputError(f"The model's {CARD_FILE} is damaged.") from error
    generator = filled(untrained(upbringing.design, np.random.default_rng(0)), weights)
    return RegistrationModel(generator, upbringing, card)


def train_registration(
    images: Sequence[Source],
    folder: str | Path,
    *,
    validation: Sequence[Source] = (),
    settings: RegistrationTraining | None = None,
    minutes: float | None = None,
    progress: Progress | None = None,
    on_curves: Callable[[dict[str, list[float]]], None] | None = None,
) -> RegistrationModel:
    """Train on unlabelled scans of one anatomy, score on other patients' beside the default, and write the model.

    Scans that are given as paths or functions are read one at a time. The same call with the same folder goes on from
    its checkpoint, after an interruption or when `minutes` ran out.
    """
    folder, settings, report = Path(folder), settings or RegistrationTraining(), progress or silent
    check_scan_counts(len(images), len(validation))
    folder.mkdir(parents=True, exist_ok=True)
    taught, kept = loaders_of(images, "Training"), loaders_of(validation, "Validation")
    trained_on, scored_on, grids_sha256 = _hashes(taught, kept, between(report, 0, 0.03))
    checkpoints = CheckpointFile(folder, [settings.record(), trained_on, grids_sha256])
    checkpoints.load()  # another training's is refused before the scans are aligned
    with cores_for_jax():
        cohort = Cohort.gathered(taught, settings, between(report, 0.03, 0.1))
        run = train(
            first_state(cohort.design),
            Lessons(cohort),
            steps=settings.steps,
            seed=settings.seed,
            checkpoints=checkpoints,
            minutes=minutes,
            progress=between(report, 0.1, 0.88),
            on_curves=on_curves,
        )
        report(0.88, "Learning what is familiar")
        generator = run.state.networks.generator
        upbringing = cohort.upbringing(generator)
    del cohort
    scores = scores_of(TrainedGenerator(generator, upbringing), kept, between(report, 0.9, 1))
    write_trained(
        folder,
        generator,
        run,
        settings,
        trained_on=trained_on,
        scored_on=scored_on,
        scores=scores,
        design=asdict(upbringing),
    )
    return load_registration_model(folder)


def _hashes(taught: Sequence[Loader], kept: Sequence[Loader], progress: Progress) -> tuple[list[str], list[str], str]:
    """Reads every scan, so that a faulty one is named before the training and not after it.

    Gives the hash of each scan's voxels, and one of where the training scans' voxels lie.
    """
    trained_on: list[str] = []
    scored_on: list[str] = []
    placements = []
    patients: list[Provenance] = []
    for number, load in enumerate(taught):
        progress(number / len(taught), "Reading the scans")
        trained_on.append(array_sha256((image := load()).voxels))
        placements.append(image.grid.index_to_patient)
        patients += filter(None, [image.provenance])
    if len(set(trained_on)) < 2:
        raise InputError("Training needs at least two different scans.")
    first = taught[0]()
    for number, load in enumerate(kept, start=1):
        progress(1, "Reading the scans")
        scored_on.append(array_sha256((image := load()).voxels))
        try:
            check_alike(first, image)
            check_unseen(image, scored_on[-1], trained_on, patients)
        except InputError as error:
            raise InputError(f"Validation scan {number}: {error}") from None
    return trained_on, scored_on, array_sha256(*placements)
