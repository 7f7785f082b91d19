import numpy as np
import pytest
from scipy import ndimage

from isowarp import InputError
from isowarp.xray.exposure import find_field, linearised

RANDOM = np.random.default_rng(0)
PLACES = np.stack(np.indices((300, 400))[::-1], -1)
X, Y = np.moveaxis(PLACES - (200, 150), -1, 0)
THICKNESS = 2.5 + 1.5 * X / 200 + 6 * ndimage.gaussian_filter(RANDOM.normal(size=X.shape), 6)
APERTURES = {
    "blades": (abs(X - 20) < 140) & (abs(Y) < 100),
    "turned blades": (abs(0.87 * X + 0.5 * Y) < 110) & (abs(0.87 * Y - 0.5 * X) < 80),
    "two blades": abs(Y) < 90,
    "circle": np.hypot(X, Y) < 135,
    "none": np.ones(X.shape, bool),
}


@pytest.mark.parametrize("name", APERTURES)
@pytest.mark.parametrize("response", [lambda counts: counts, lambda counts: -np.log(counts)], ids=["raw", "log"])
def test_the_field_is_what_the_collimator_let_through(name, response):
    counts = RANDOM.poisson(1e5 * np.exp(-THICKNESS) * APERTURES[name] + 800)
    found = find_field(response(counts).astype(np.float32)).contains(PLACES)
    assert (found & ~APERTURES[name]).mean() < 0.002
    assert found[APERTURES[name]].mean() > 0.75


@pytest.mark.parametrize("values", [THICKNESS, -np.exp(-THICKNESS)], ids=["log", "raw"])
def test_raw_and_logarithmic_values_both_come_out_following_thickness(values):
    pixels = values.astype(np.float32)
    assert np.corrcoef(linearised(pixels, find_field(pixels)).ravel(), THICKNESS.ravel())[0, 1] > 0.98


def test_a_blank_image_is_refused():
    with pytest.raises(InputError, match="blank"):
        find_field(np.full((64, 64), 7, np.float32))
