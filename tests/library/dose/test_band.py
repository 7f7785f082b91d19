from dataclasses import replace

import numpy as np
import pytest

from isowarp.dose.band import histogram_band
from isowarp.dose.uncertainty import dose_on_fixed, error_times_gradient
from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, LinearTransform
from isowarp.geometry.dose import Dose
from isowarp.qa.estimate import Bound
from tests.support.shapes import ramp_dose, sphere

GRID = Grid((41, 41, 41), origin=(-20, -20, -20))
X, Y, Z = np.moveaxis(GRID.points(), -1, 0)
BALL = sphere(8)


def bound(mm):
    return Bound(np.broadcast_to(mm, GRID.shape).astype(np.float32), GRID)


def test_on_a_ramp_the_band_is_the_bound_times_the_slope():
    band = histogram_band(Dose(Image(30 + 0.5 * Z, GRID)), BALL, bound(4))
    for percent in (100, 95, 50, 0):
        low, nominal, high = (curve.dose_to_percent(percent) for curve in (band.low, band.nominal, band.high))
        assert (nominal - low, high - nominal) == pytest.approx((2, 2), abs=0.1)
    assert band.low.volume_cc == pytest.approx(band.nominal.volume_cc, rel=1e-4)
    assert {item.name: item.value for item in band.measurements()}["mean_low"] == pytest.approx(28, abs=0.05)


def test_a_plateau_beside_a_penumbra_can_lose_its_dose():
    band = histogram_band(Dose(Image(60.0 * (X < 10.5), GRID)), BALL, bound(5))
    assert band.nominal.dose_to_percent(100) == pytest.approx(60, abs=0.01)
    assert band.low.dose_to_percent(100) == pytest.approx(0, abs=0.01)
    assert band.high.dose_to_percent(0) == pytest.approx(60, abs=0.01)


def test_an_unverified_part_may_have_any_dose():
    dose = ramp_dose(GRID)
    band = histogram_band(dose, BALL, bound(np.where(X > 0.5, np.inf, 1)))
    assert band.unverified_cc == pytest.approx(0.453 * band.nominal.volume_cc, rel=0.05)
    assert band.low.dose_to_percent(70) == pytest.approx(0, abs=0.05)
    assert band.high.dose_to_percent(30) == pytest.approx(dose.image.voxels.max(), abs=0.05)


def test_the_edge_of_the_known_dose_is_no_gradient():
    dose = Dose(Image((30 + 0.5 * Z) * (Z < 5), GRID, scanned=Z < 5))
    uncertainty = error_times_gradient(Image(np.full(GRID.shape, 2), GRID), bound(3), dose)
    assert np.array_equal(uncertainty.scanned, Z < 5)
    assert np.allclose(uncertainty.voxels[Z < 5], 1)


def test_a_dose_follows_the_image_whose_frame_it_shares():
    fixed, moving, other = (replace(GRID, frame_of_reference=frame) for frame in "123")
    shift = np.eye(4)
    shift[2, 3] = 10

    def at_centre(grid, owner=None):
        return dose_on_fixed(ramp_dose(grid), owner, fixed, moving, LinearTransform(shift)).image.voxels[20, 20, 20]

    assert (at_centre(fixed), at_centre(moving), at_centre(GRID)) == pytest.approx((20, 22, 22))
    for grid, owner in ((other, None), (fixed, "moving")):
        with pytest.raises(InputError, match="another frame of reference than the moving"):
            at_centre(grid, owner)
