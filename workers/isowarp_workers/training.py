"""The training task. A trainer leaves a model in the checkpoint folder, and resumes from what it finds there."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import isowarp
from isowarp.errors import InputError
from isowarp.geometry.projection import Radiograph
from isowarp.io.sequences import load_cine
from isowarp.io.xrays import read_unplaced
from isowarp.progress import Progress
from isowarp.settings.learned import RegistrationTraining
from isowarp.settings.motion import MotionTraining
from isowarp.settings.xray import XrayTraining
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.services import store_model
from isowarp_platform.motion.sequences import in_time
from isowarp_platform.patients.volumes import load_image
from isowarp_platform.xrays.training import xray_paths

OnCurves = Callable[[dict[str, list[float]]], None]


def train_model(attempt: Attempt) -> None:
    model = ModelVersion.objects.get(id=attempt.job.subject_id)
    if model.erased_patients:
        raise InputError("A patient in its data has been erased, so it cannot go on; train a new version.")

    def show(curves: dict[str, list[float]]) -> None:
        ModelVersion.objects.filter(id=model.id, file_hashes={}).update(curves=curves)

    attempt.report(0, "Loading the scans")
    TRAINERS[model.kind](model, attempt.report, show)
    store_model(attempt=attempt, model=model)


def _train_motion(model: ModelVersion, progress: Progress, on_curves: OnCurves) -> None:
    training, validation = (
        [load_cine(in_time(sample.volumes.all()).intact()) for sample in model.samples.filter(validates=validates)]
        for validates in (False, True)
    )
    isowarp.train_motion(
        training,
        model.checkpoint_folder,
        validation=validation,
        settings=MotionTraining.from_record(model.settings),
        progress=progress,
        on_curves=on_curves,
    )


def _train_registration(model: ModelVersion, progress: Progress, on_curves: OnCurves) -> None:
    training, validation = (
        [partial(load_image, sample.volumes.get()) for sample in model.samples.filter(validates=validates)]
        for validates in (False, True)
    )
    isowarp.train_registration(
        training,
        model.checkpoint_folder,
        validation=validation,
        settings=RegistrationTraining.from_record(model.settings),
        progress=progress,
        on_curves=on_curves,
    )


def _readable_xrays(model: ModelVersion) -> list[Radiograph]:
    """The page picks up to a thousand by itself, so a blank or damaged one must not stop the training."""
    xrays: list[Radiograph] = []
    for path in (paths := xray_paths(model)):
        with suppress(InputError):
            xrays += [xray for xray in read_unplaced([path]) if xray.pixels.min() < xray.pixels.max()]
    if paths and not xrays:
        raise InputError("Each of the X-rays is blank or cannot be read, so there is nothing to adapt to.")
    return xrays


def _train_xray(model: ModelVersion, progress: Progress, on_curves: OnCurves) -> None:
    cts = model.samples.exclude(volumes=None)
    training, validation = (
        [partial(load_image, sample.volumes.get()) for sample in cts.filter(validates=validates)]
        for validates in (False, True)
    )
    isowarp.train_xray(
        training,
        model.checkpoint_folder,
        xrays=_readable_xrays(model),
        validation=validation,
        settings=XrayTraining.from_record(model.settings),
        progress=progress,
        on_curves=on_curves,
    )


TRAINERS: dict[str, Callable[[ModelVersion, Progress, OnCurves], None]] = {
    MotionTraining.name: _train_motion,
    RegistrationTraining.name: _train_registration,
    XrayTraining.name: _train_xray,
}
