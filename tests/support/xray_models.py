"""An X-ray model that is small enough to train in a test."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import isowarp
from isowarp import Image
from isowarp.settings.xray import XrayTraining
from isowarp.xray.learned import pairs
from isowarp.xray.learned.sizes import SIZES, Size
from tests.support.xrays import phantom, simulated

TINY = Size(48, (8, 16), 0, 16, 8, (2,), 1, 32, (8,), 8, (4, 8), 0, 2)
SETTINGS = XrayTraining(steps=150, adaptation_steps=2, validation_starts=2, learning_rate=0.01)
_folder = TemporaryDirectory(prefix="isowarp-tests-")


def shrink(monkeypatch):
    monkeypatch.setitem(SIZES, "small", TINY)
    monkeypatch.setattr(pairs, "_POOL", 12)


def another_patient():
    return Image(phantom().voxels[::-1, :, ::-1], phantom().grid, "CT")


def noisy_xrays():
    """Far noisier than any DRR, which gives the adaptations something plain to find."""
    random = np.random.default_rng(0)
    images = [-np.log(simulated(angle).pixels[24:-24:2, 32:-32:2]) for angle in (0, 90)]
    return [image + random.normal(0, 0.4 * image.std(), image.shape) for image in images]


@cache
def trained():
    """Its folder. Call `shrink` first."""
    isowarp.train_xray(
        [phantom()], _folder.name, xrays=noisy_xrays(), validation=[another_patient()], settings=SETTINGS
    )
    return Path(_folder.name)
