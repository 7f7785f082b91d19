"""The training task. A trainer leaves a model in the checkpoint folder, and resumes from what it finds there."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import isowarp
from isowarp.errors import InputError
from isowarp.geometry import Image
from isowarp.geometry.cine import Cine
from isowarp.geometry.projection import Radiograph
from isowarp.io.sequences import load_cine
from isowarp.io.xrays import read_unplaced
from isowarp.settings.learned import RegistrationTraining
from isowarp.settings.motion import MotionTraining
from isowarp.settings.xray import XrayTraining
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.learning.models import KINDS, ModelVersion, Sample
from isowarp_platform.learning.services import store_model
from isowarp_platform.motion.sequences import in_time
from isowarp_platform.patients.volumes import load_image
from isowarp_platform.xrays.training import xray_paths


class Trainer(NamedTuple):
    train: Callable[..., object]
    """One of the library's `train_` functions."""
    load: Callable[[Sample], object]
    """A sample, as that function takes it."""


def train_model(attempt: Attempt) -> None:
    model = ModelVersion.objects.get(id=attempt.job.subject_id)
    if model.erased_patients:
        raise InputError("A patient in its data has been erased, so it cannot go on; train a new version.")

    def show(curves: dict[str, list[float]]) -> None:
        ModelVersion.objects.filter(id=model.id, file_hashes={}).update(curves=curves)

    attempt.report(0, "Loading the scans")
    trainer, scans = TRAINERS[model.kind](model), model.samples.exclude(volumes=None)
    training, validation = (list(map(trainer.load, scans.filter(validates=validates))) for validates in (False, True))
    trainer.train(
        training,
        model.checkpoint_folder,
        validation=validation,
        settings=KINDS[model.kind].from_record(model.settings),
        progress=attempt.report,
        on_curves=show,
    )
    store_model(attempt=attempt, model=model)


def _cine(sample: Sample) -> Cine:
    return load_cine(in_time(sample.volumes.all()).intact())


def _image_when_needed(sample: Sample) -> Callable[[], Image]:
    return partial(load_image, sample.volumes.get())


def _readable_xrays(model: ModelVersion) -> list[Radiograph]:
    """The page picks up to a thousand by itself, so a blank or damaged one must not stop the training."""
    xrays: list[Radiograph] = []
    for path in (paths := xray_paths(model)):
        with suppress(InputError):
            xrays += [xray for xray in read_unplaced([path]) if xray.pixels.min() < xray.pixels.max()]
    if paths and not xrays:
        raise InputError("Each of the X-rays is blank or cannot be read, so there is nothing to adapt to.")
    return xrays


TRAINERS: dict[str, Callable[[ModelVersion], Trainer]] = {
    MotionTraining.name: lambda _: Trainer(isowarp.train_motion, _cine),
    RegistrationTraining.name: lambda _: Trainer(isowarp.train_registration, _image_when_needed),
    XrayTraining.name: lambda model: Trainer(
        partial(isowarp.train_xray, xrays=_readable_xrays(model)), _image_when_needed
    ),
}
