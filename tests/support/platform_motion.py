"""Staged cines and stored models for the platform's tests, made without JAX."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from isowarp.geometry import Grid
from isowarp.geometry.cine import Cine
from isowarp.io.models import ModelCard, Score, write_model
from isowarp.settings.motion import MotionTraining
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.learning.services import request_training, store_model
from isowarp_platform.motion.sequences import in_time
from tests.support.cine import write_dicom_cine
from tests.support.platform_data import volumes_of


def stage_small_cine(site, patient_id="CINE-1", slices=1, **options):
    """The volumes of a cine of noise, in order."""
    voxels = np.random.default_rng(0).integers(0, 100, (4, slices, 8, 8))
    with TemporaryDirectory() as folder:
        cine = Cine(voxels, Grid(voxels.shape[1:]), np.arange(4) / 4, "MR")
        write_dicom_cine(cine, Path(folder), patient_id=patient_id, **options)
        volumes = volumes_of(site.upload(folder))
    return in_time(volumes).volumes


def trained_model(site, training, validation=(), user=None):
    settings = MotionTraining(steps=2)
    model = request_training(
        user=user or site.uploader, name="Liver", settings=settings, training=training, validation=validation
    )
    attempt = claim(model.job_id)
    attempt.scratch.mkdir(parents=True)
    curves, scores = {"step": [1, 2], "images": [3.0, 2.0]}, [Score("Difference left", 60, 50, "%")] * bool(validation)
    card = ModelCard("motion", settings.record(), [], [], scores, curves, 2, 1.0, 3, "cpu", "0")
    write_model(model.checkpoint_folder, card, {"weight": np.ones(3, np.float32)})
    store_model(attempt=attempt, model=model)
    return model
