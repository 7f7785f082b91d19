import numpy as np
import pytest
from scipy import stats

from isowarp.geometry.poses import from_six
from isowarp.geometry.projection import gantry_camera
from isowarp.xray import evaluation

TARGETS = np.random.default_rng(0).uniform(-60, 60, (50, 3))


def test_reprojection_distance_is_blind_to_depth_and_target_error_is_not():
    found, origin = from_six([3, 0, 4, 0, 0, 0], (0, 0, 0)), np.zeros((1, 3))
    above = gantry_camera(0, (64, 64), 1)
    assert evaluation.reprojection_distance_mm(np.eye(4), found, origin, [above]) == pytest.approx(3)
    assert evaluation.target_error_mm(np.eye(4), found, origin) == pytest.approx(5)


def test_a_random_start_has_the_error_asked_for():
    true = from_six([5, 6, 7, 8, 9, 10], (0, 0, 0))
    start = evaluation.random_start(true, TARGETS, 60, np.random.default_rng(1))
    assert evaluation.target_error_mm(start, true, TARGETS) == pytest.approx(60, abs=0.01)


def test_the_capture_range_ends_at_the_first_bin_that_fails():
    summary = evaluation.summarise([1, 5, 7, 12, 13, 18], [1, 1, 1, 1, 9, 1], limit_mm=2)
    assert summary == evaluation.Summary(5 / 6, 1, 0, 10)
    assert evaluation.summarise([1], [9], 2) == evaluation.Summary(0, None, None, 0)


def test_the_curves_are_distributions_and_the_test_is_paired():
    first = np.random.default_rng(2).lognormal(size=40)
    second = first + np.random.default_rng(3).normal(0.05, 0.05, 40)
    errors, shares = evaluation.cumulative(first)
    assert (errors[19], shares[19]) == (np.sort(first)[19], 0.5)
    errors, density = evaluation.density(first)
    assert np.trapezoid(density, np.log10(errors)) == pytest.approx(1, abs=0.01)
    assert evaluation.paired_test(first, second).t_test_p == pytest.approx(stats.ttest_rel(first, second).pvalue)
    assert evaluation.paired_test(first, first).wilcoxon_p == 1
