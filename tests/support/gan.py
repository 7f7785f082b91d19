"""Slices of one simulated anatomy, and a model of them that is small enough to train in a test."""

from functools import cache
from tempfile import TemporaryDirectory

import numpy as np

import isowarp
from isowarp import Grid, Image
from isowarp.learning.gan import design
from isowarp.settings.learned import RegistrationTraining

GRID = Grid((1, 32, 32), (2, 2, 2))
SETTINGS = RegistrationTraining(steps=120, learning_rate=0.01)
_SPOTS = np.random.default_rng(0).uniform([0, 0, -0.5], [64, 64, 1], (120, 3))
_folder = TemporaryDirectory(prefix="isowarp-tests-")


def shrink(monkeypatch):
    """One level of a narrow network, since every level is compiled apart."""
    monkeypatch.setitem(design.SIZES, "small", design.Size((8, 8), 1, 3, 3, 400_000, 1))
    monkeypatch.setattr(design, "_MOST_LEVELS", 1)


def motion_mm(seed):
    """For each pixel of that patient's slice, how far down and right the same anatomy lies in patient 0's."""
    rows, columns = 2.0 * np.indices(GRID.shape[1:])
    a, b, c, d = np.random.default_rng(seed).uniform(0, 2 * np.pi, 4)
    return (
        bool(seed)
        * 2
        * np.array([np.sin(columns / 14 + a) * np.cos(rows / 20 + b), np.sin(rows / 14 + c) * np.cos(columns / 20 + d)])
    )


def patient(seed):
    places = 2.0 * np.indices(GRID.shape[1:]) + motion_mm(seed)
    spots = sum(gain * np.exp(-((places[0] - y) ** 2 + (places[1] - x) ** 2) / 18) for y, x, gain in _SPOTS)
    return Image(np.round(300 * (2 + spots + places[0] / 30))[None], GRID, "MR")


def volume(seed, grid):
    """The anatomy in three dimensions, and the displacement in LPS mm from each voxel to its place in patient 0."""
    points, phases = grid.points(), np.random.default_rng(seed).uniform(0, 2 * np.pi, 3)
    shift_mm = bool(seed) * 3 * np.sin(np.roll(points, 1, -1) / 14 + phases)
    spots = np.random.default_rng(0).uniform([-10, -10, -10, -0.5], [70, 70, 70, 1], (300, 4))
    values = sum(spot[3] * np.exp(-((points + shift_mm - spot[:3]) ** 2).sum(-1) / 50) for spot in spots)
    return Image(300 * (3 + values), grid, "MR"), shift_mm


def error_mm(result, seed):
    """Of a registration of patient 0 to that patient, away from the edges."""
    found = np.moveaxis(result.field.displacement_mm[0, ..., 1::-1], -1, 0)
    return np.linalg.norm(found - motion_mm(seed), axis=0)[4:-4, 4:-4].mean()


@cache
def model_folder():
    """Trained on patients 1 to 6. Call `shrink` first."""
    isowarp.train_registration([patient(seed) for seed in range(1, 7)], _folder.name, settings=SETTINGS)
    return _folder.name
