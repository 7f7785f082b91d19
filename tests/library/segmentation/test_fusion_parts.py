"""The fusions' arithmetic, against other tools and exact answers."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from isowarp.segmentation.distances import NO_SURFACE_MM, mean_and_spread, signed_distance_mm
from isowarp.segmentation.labelling import Region, decided
from isowarp.segmentation.patches import _least_error_weights
from isowarp.segmentation.staple import staple


@pytest.mark.parametrize("raters", [3, 9, 64])
def test_staple_agrees_with_simpleitk(raters):
    random = np.random.default_rng(raters)
    radius = np.linalg.norm(np.indices((14, 16, 18)).T - (7, 8, 9), axis=-1).T
    wobbles = (ndimage.gaussian_filter(random.normal(0, 8, radius.shape), 1.5) for _ in range(raters))
    masks = [radius + wobble < random.uniform(4, 6) for wobble in wobbles]
    theirs = sitk.STAPLEImageFilter()
    probability = sitk.GetArrayFromImage(theirs.Execute([sitk.GetImageFromArray(m.astype(np.uint8)) for m in masks]))
    ours = staple(iter(masks))
    np.testing.assert_allclose(ours.probability, probability, atol=1e-4)
    np.testing.assert_allclose(ours.sensitivity, theirs.GetSensitivity(), atol=1e-5)
    np.testing.assert_allclose(ours.specificity, theirs.GetSpecificity(), atol=1e-5)


@pytest.mark.parametrize("filled", [False, True])
def test_staple_keeps_a_unanimous_answer(filled):
    assert (staple([np.full((2, 3, 4), filled)] * 3).probability.round(6) == filled).all()


def test_distances_are_in_mm_to_the_faces_of_a_box():
    spacing, mask = np.array([4.0, 1.0, 2.0]), np.zeros((7, 15, 11), bool)
    mask[2:5, 3:12, 3:8] = True
    beyond = (
        np.abs(np.moveaxis(np.indices(mask.shape), 0, -1) - (3, 7, 5)) * spacing - np.array([1.5, 4.5, 2.5]) * spacing
    )
    exact = np.linalg.norm(np.maximum(beyond, 0), axis=-1) + np.minimum(beyond.max(-1), 0)
    found = signed_distance_mm(mask, spacing)
    np.testing.assert_allclose(found[~mask], exact[~mask], atol=1e-5)
    # Inside, the nearest voxel's face need not be the nearest face.
    np.testing.assert_allclose(found[mask], exact[mask], atol=(spacing.max() - spacing.min()) / 2)
    assert (found[mask] < 0).all()


def test_the_edge_of_the_scan_is_no_surface():
    mask = np.zeros((6, 2, 2), bool)
    assert (signed_distance_mm(mask, (3, 1, 1)) == NO_SURFACE_MM).all()
    mask[:4] = True
    assert signed_distance_mm(mask, (3, 1, 1))[:, 0, 0].tolist() == [-10.5, -7.5, -4.5, -1.5, 1.5, 4.5]


@given(st.lists(st.floats(0.01, 1), min_size=1, max_size=6))
def test_the_spread_is_the_weighted_standard_deviation(shares):
    weights = np.array(shares) / sum(shares)
    maps = np.random.default_rng(0).normal(0, 5, (len(shares), 2, 3, 4)).astype(np.float32)
    mean, spread = mean_and_spread(iter(maps), weights)
    np.testing.assert_allclose(mean, np.average(maps, 0, weights), atol=1e-4)
    np.testing.assert_allclose(spread**2, np.average((maps - mean) ** 2, 0, weights), atol=1e-3)


def test_joint_weights_count_atlases_that_err_alike_as_one():
    errors = np.zeros((3, 1, 1, 2), np.float32)
    errors[:2, ..., 0] = errors[2, ..., 1] = 1
    whole = [np.ones((1, 1), np.float32)] * 2 + [np.full((1, 2), 0.5, np.float32)]
    # M is [[1, 1, 0], [1, 1, 0], [0, 0, 1]] / 4, and the ridge a tenth of its diagonal.
    exact = np.array([1 / 2.1, 1 / 2.1, 1 / 1.1])
    np.testing.assert_allclose(_least_error_weights(errors, whole).ravel(), exact / exact.sum(), rtol=1e-5)


def test_exclusive_structures_leave_neither_overlap_nor_hole():
    box = np.s_[0:1, 0:1, 0:4]
    rows = {"a": [0.9, 0.4, 0.45, 0.2], "b": [0.6, 0.4, 0.5, 0.3], "c": [0, 0, 0, 0.1]}
    scores = {name: Region(box, np.array([[row]], np.float32)) for name, row in rows.items()}

    def masks(exclusive):
        return {name: one.mask.ravel().tolist() for name, one in decided(scores, exclusive=exclusive).items()}

    assert masks(True) == {"a": [True, True, False, False], "b": [False, False, True, False]}
    assert masks(False) == {"a": [True, False, False, False], "b": [True, False, False, False]}
