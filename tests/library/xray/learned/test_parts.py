"""The networks' parts and the simulated pairs, against exact answers."""

import jax
import numpy as np
import pytest
from scipy import ndimage

import isowarp
from isowarp.geometry import apply_matrix
from isowarp.geometry.poses import from_twist
from isowarp.xray.learned.adaptation import Adapters, Unpaired, upright_window
from isowarp.xray.learned.critics import barlow_twins
from isowarp.xray.learned.flow import correlation_pyramid, look_up
from isowarp.xray.learned.layers import read_at
from isowarp.xray.learned.lessons import loss_terms
from isowarp.xray.learned.network import Network, equations_of
from isowarp.xray.learned.pairs import Pairs
from isowarp.xray.learned.sizes import SIZES
from isowarp.xray.learned.weighting import farthest_points
from isowarp.xray.planes import solve_planes
from tests.support.xray_models import TINY
from tests.support.xrays import phantom, simulated

RANDOM = np.random.default_rng


@pytest.fixture(scope="module")
def pairs():
    source = Pairs([isowarp.prepare_ct(phantom())], TINY, 0, randomise=False)
    return [source.draw(4, RANDOM(seed)) for seed in range(24)]


def test_a_look_up_interpolates_the_correlations_around_the_flow():
    ours, theirs = RANDOM(0).normal(size=(2, 6, 6, 3)).astype(np.float32)
    flow = RANDOM(1).uniform(-2, 2, (6, 6, 2)).astype(np.float32)
    found = jax.jit(lambda: look_up(correlation_pyramid(ours, theirs, 1)[0], flow, 1))()
    at = np.indices((3, 3)).reshape(2, -1) - 1 + (np.array([2, 4]) + flow[2, 4, ::-1])[:, None]
    expected = ndimage.map_coordinates(theirs @ ours[2, 4], at, order=1, mode="grid-constant")
    assert np.asarray(found)[2, 4] == pytest.approx(expected, abs=1e-4)


def test_features_are_read_at_the_pixels_that_their_cells_cover():
    centres = np.moveaxis(np.indices((6, 6))[::-1], 0, -1) * 4 + 1.5
    places = RANDOM(0).uniform(2, 21, (5, 2))
    assert np.asarray(jax.jit(read_at, static_argnums=2)(centres, places, 24)) == pytest.approx(places, abs=1e-4)


def test_the_farthest_points_cover_every_cluster():
    points = np.repeat([0.0, 5, 9, 20], 6) + RANDOM(0).normal(0, 0.1, 24)
    assert sorted(np.asarray(jax.jit(farthest_points, static_argnums=1)(np.abs(points[:, None] - points), 4)) // 6) == [
        0,
        1,
        2,
        3,
    ]


def test_barlow_twins_is_the_papers_sum_over_the_valid_cells():
    first, second = RANDOM(0).normal(size=(2, 2, 4, 4, 3)).cumsum(0)
    valid = np.ones((2, 8, 8))
    valid[:, :2] = 0
    cross = np.corrcoef(first[:, 1:].reshape(-1, 3).T, second[:, 1:].reshape(-1, 3).T)[:3, 3:]
    expected = ((1 - np.diag(cross)) ** 2).sum() + 0.005 * (cross[~np.eye(3, dtype=bool)] ** 2).sum()
    assert float(jax.jit(lambda: barlow_twins(lambda x: x, first, second, valid))()) == pytest.approx(
        expected, rel=1e-4
    )


def test_a_pairs_true_places_show_the_same_anatomy_and_solve_for_its_motion_in_any_mirroring(pairs):
    def read(image, places):
        return ndimage.map_coordinates(image - ndimage.gaussian_filter(image, 2), places.T[::-1], order=1)

    moved, unmoved, left = [], [], []
    for pair in pairs:
        seen = pair.seen
        for places, likeness in ((pair.true_places, moved), (seen.places, unmoved)):
            likeness.append(np.corrcoef(read(seen.drr, seen.places), read(seen.xray, places))[0, 1])
        twist = jax.jit(_solved)(seen, pair.true_places)
        after = apply_matrix(from_twist(twist, seen.points_mm.mean(0)), seen.points_mm)
        left.append(np.linalg.norm(after - pair.true_mm) / np.linalg.norm(seen.points_mm - pair.true_mm))
    assert np.median(moved) > 0.8 > 0.6 > np.median(unmoved)
    assert np.median(left) < 0.3


def _solved(seen, places):
    return solve_planes(equations_of(seen, places), np.ones(len(places)))


@pytest.mark.parametrize("sign", [1, -1])
def test_an_xray_without_a_ct_is_turned_so_that_bone_is_bright(sign):
    window, valid = upright_window(sign * simulated(0).pixels, 96)
    same_way, _ = upright_window(sign * np.log(simulated(0).pixels), 96)
    # In the frontal view, the spine runs down the middle, between the lungs.
    for image in (window, same_way):
        assert image[20:34, 43:50].mean() > image[20:34, 24:30].mean()
    told = [upright_window(sign * simulated(0).pixels, 96, bone)[0] for bone in ("dark", "bright")[::sign]]
    assert [np.array_equal(image, window) for image in told] == [True, False]
    assert 0.4 < valid.mean() < 0.75


def test_the_full_size_has_the_papers_shapes_and_every_loss_term(pairs):
    size = SIZES["full"]
    network, adapters = Network(RANDOM(0), size), Adapters.untrained(RANDOM(0), size)

    def enlarged(part):
        shape = [{TINY.pixels: size.pixels, TINY.points: size.points}.get(length, length) for length in part.shape]
        return jax.ShapeDtypeStruct((2, *shape), np.float32)

    batch, real = jax.tree.map(enlarged, pairs[0]), Unpaired(*[jax.ShapeDtypeStruct((1, 256, 256), np.float32)] * 4)
    assert jax.eval_shape(network.features, np.zeros((256, 256, 3), np.float32)).coarse.shape == (32, 32, 256)
    assert len(jax.eval_shape(lambda *given: loss_terms(network, adapters, *given, True, True), batch, real)) == 9
