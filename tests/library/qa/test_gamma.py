from dataclasses import replace

import numpy as np
import pymedphys
import pytest
from scipy.spatial.transform import Rotation

import isowarp
from isowarp import Grid, Image, InputError
from isowarp.geometry.dose import Dose

GRID = Grid((12, 20, 20), (2.5, 2.5, 2.5))


def hill(grid, shift_mm=0, scale=1):
    offsets = grid.points() - GRID.centre - shift_mm
    return Image(scale * 60 * np.exp(-((offsets / (16, 20, 14)) ** 2).sum(-1)), grid)


@pytest.mark.parametrize("local", [False, True])
def test_gamma_agrees_with_pymedphys(local):
    reference, evaluated = hill(GRID), hill(GRID, (1.2, -0.8, 1), 1.04)
    ours = isowarp.gamma(reference, evaluated, percent=3, distance_mm=2, local=local, cutoff_percent=30)
    axes = tuple(2.5 * np.arange(size) for size in GRID.shape)
    options = {"lower_percent_dose_cutoff": 30, "max_gamma": 2, "local_gamma": local, "interp_algo": "scipy"}
    theirs = pymedphys.gamma(axes, reference.voxels, axes, evaluated.voxels, 3, 2, **options)
    compared = np.isfinite(theirs)
    np.testing.assert_array_equal(ours.index.scanned, compared)
    assert ours.pass_percent == pytest.approx(100 * np.mean(theirs[compared] <= 1), abs=0.5)
    assert 50 < ours.pass_percent < 99
    assert np.abs(ours.index.voxels - theirs)[compared].mean() < 0.005


def test_a_ramp_has_its_exact_gamma_on_a_turned_grid():
    turned = Grid((50, 50, 50), (2, 2, 2), direction=Rotation.from_euler("xyz", (0.4, 0.2, -0.7)).as_matrix())
    turned = replace(turned, origin=GRID.centre - turned.centre)
    slope = np.array([0.5, -0.3, 0.8])
    reference, evaluated = (Image(100 + grid.points() @ slope + gy, grid) for grid, gy in ((GRID, 0), (turned, 3.3)))
    found = isowarp.gamma(reference, evaluated, percent=2, distance_mm=2, normalisation=100, steps=None)
    np.testing.assert_allclose(found.index.voxels, 3.3 / np.hypot(2, 2 * np.linalg.norm(slope)), atol=1e-3)
    assert (found.pass_percent, found.uncovered_percent) == (0, 0)


@pytest.mark.parametrize("shape", [(6, 7, 8), (1, 7, 8)])
def test_an_image_agrees_with_itself_however_rough(shape):
    image = Image(1 + np.random.default_rng(0).random(shape), Grid(shape))
    assert isowarp.gamma(image, image).index.voxels.max() < 1e-4


def test_voxels_without_an_evaluated_dose_are_counted_apart_and_never_pass():
    reference = Image(np.ones(GRID.shape), GRID)
    half = GRID.cropped(np.s_[:6, :, :])
    known = np.broadcast_to(np.arange(20) < 10, half.shape)
    found = isowarp.gamma(Dose(reference), Dose(Image(np.where(known, 1.5, 1), half, scanned=known)))
    assert (found.uncovered_percent, found.pass_percent, found.mean) == (75, 0, 2)


def test_a_dose_with_a_ragged_edge_agrees_with_itself():
    dose = replace(hill(GRID), scanned=np.random.default_rng(0).random(GRID.shape) < 0.7)
    found = isowarp.gamma(dose, dose)
    assert (found.pass_percent, found.mean) == (100, pytest.approx(0, abs=1e-4))


def test_what_cannot_be_compared_is_refused():
    dose = Dose(hill(replace(GRID, frame_of_reference="1.2")))
    for other, options, cause in (
        (replace(dose, units="RELATIVE"), {}, "units"),
        (hill(replace(GRID, frame_of_reference="1.3")), {}, "frames of reference"),
        (hill(replace(GRID, origin=(500, 0, 0))), {}, "in common"),
        (dose, {"percent": 0}, "above zero"),
        (dose, {"distance_mm": float("nan")}, "above zero"),
        (dose, {"most": 100}, "at most 5"),
    ):
        with pytest.raises(InputError, match=cause):
            isowarp.gamma(dose, other, **options)
