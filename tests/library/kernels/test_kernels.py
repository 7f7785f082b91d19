import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from isowarp import Grid
from isowarp.kernels.differences import pool
from isowarp.kernels.filtering import smooth
from isowarp.kernels.layers import Layer
from isowarp.kernels.sampling import FlatVolume, sample, sample_flat

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(7, 9, 11), (1, 9, 11), (9, 1, 11)])
@pytest.mark.parametrize("order", [0, 1])
def test_the_sampler_agrees_with_scipy_inside_and_beyond_the_edges(shape, order):
    volume, where = RANDOM.random(shape, np.float32), RANDOM.uniform(-2, 13, (3, 200)).astype(np.float32)
    expected = ndimage.map_coordinates(volume, where, order=order, mode="nearest")
    np.testing.assert_allclose(sample(jnp.asarray(volume), where, nearest=order == 0), expected, atol=1e-5)
    np.testing.assert_allclose(sample_flat(*FlatVolume.of(volume), where, nearest=order == 0), expected, atol=1e-5)


def test_the_sampler_stays_within_the_array_for_any_index():
    wild = jnp.array([[np.nan, np.inf, -np.inf, 1e30]] * 3)
    assert sample(jnp.arange(8.0).reshape(2, 2, 2), wild).tolist() == [0, 7, 0, 7]


@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray])
def test_the_filter_agrees_with_scipy_away_from_the_edges(convert):
    volume, middle = RANDOM.random((20, 24, 28), np.float32), np.s_[8:-8, 8:-8, 8:-8]
    expected = ndimage.gaussian_filter(volume, (1, 1.5, 2))
    np.testing.assert_allclose(smooth(convert(volume), (1, 1.5, 2))[middle], expected[middle], atol=1e-5)


@pytest.mark.parametrize("cubic", [False, True])
def test_a_ramp_keeps_its_place_on_a_finer_and_a_coarser_grid(cubic):
    grid = Grid((24, 24, 24), (2, 1, 1.5), (5, 6, 7))
    ramp = Layer((grid.points() @ (1, 2, 3)).astype(np.float32), grid)
    other = grid.resized((12, 48, 24)).cropped(np.s_[3:-3, 6:-6, 3:-3])
    np.testing.assert_allclose(ramp.on(other, cubic=cubic).values, other.points() @ (1, 2, 3), atol=1e-3)


def test_pooling_is_the_mean_of_each_block():
    volume = RANDOM.random((4, 6, 8), np.float32)
    expected = volume.reshape(4, 1, 2, 3, 4, 2).mean((1, 3, 5))
    np.testing.assert_allclose(pool(jnp.asarray(volume), (4, 2, 4)), expected, atol=1e-6)
