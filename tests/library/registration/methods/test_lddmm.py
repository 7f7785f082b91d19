import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import linalg, ndimage

from isowarp import Image, resample
from isowarp.registration.diffeomorphisms import Metric, exponential, shoot, stable_steps
from isowarp.registration.fields import compose, densify
from isowarp.registration.methods import lddmm
from isowarp.registration.problem import Problem
from isowarp.registration.report import Report
from isowarp.registration.scan import prepare
from tests.support.pushed import on_slice, problem_of, pushed_slice

SPACING_MM = np.array([4, 4, 4], np.float32)
METRIC = Metric(SPACING_MM, 10.0)


def bump():
    """A velocity of 15 mm at the middle of a slice."""
    _, y, x = (np.indices((1, 48, 48)) - 23.5) * 4
    bell = np.exp(-(x**2 + y**2) / (2 * 25**2))
    return np.stack([0 * bell, 9 * bell, 12 * bell]).astype(np.float32)


def test_the_operator_is_its_stencil_and_the_kernel_undoes_it():
    velocity = np.random.default_rng(0).normal(size=(3, 6, 8, 12)).astype(np.float32)
    spacing_mm = np.array([5, 3, 4], np.float32)

    def once(v):
        second = [ndimage.correlate1d(v, [1, -2, 1], a + 1, mode="nearest") / spacing_mm[a] ** 2 for a in range(3)]
        return v - 4.0**2 * sum(second)

    metric = Metric(spacing_mm, 4.0)
    momentum = jax.jit(metric.momentum)(velocity)
    np.testing.assert_allclose(momentum, once(once(velocity)), atol=1e-3)
    np.testing.assert_allclose(jax.jit(metric.velocity)(momentum), velocity, atol=1e-4)


def test_a_linear_velocity_flows_as_its_matrix_exponential():
    rate = np.array([[0, 0, 0], [0, 0.1, -0.3], [0, 0.3, -0.05]])
    points_mm = (np.indices((1, 48, 48)) - 23.5) * 4
    field = jax.jit(exponential)(np.tensordot(rate, points_mm, 1).astype(np.float32), SPACING_MM)
    exact = np.tensordot(linalg.expm(rate) - np.eye(3), points_mm, 1)
    np.testing.assert_allclose(field[..., 12:36, 12:36], exact[..., 12:36, 12:36], atol=0.06)


def test_the_negated_velocity_of_a_registration_gives_its_inverse(monkeypatch):
    velocity = lddmm.find_velocity(problem_of(pushed_slice(), monkeypatch), on_slice("lddmm"))
    spacing_mm = np.array(velocity.grid.spacing, np.float32)
    forward, backward = (jax.jit(exponential)(sign * velocity.values, spacing_mm) for sign in (1, -1))
    left_mm, negated_mm = (
        np.linalg.norm(jax.jit(compose)(back, forward, spacing_mm), axis=0).mean() for back in (backward, -forward)
    )
    assert np.abs(forward).max() > 5
    assert left_mm < 0.04
    assert left_mm < negated_mm / 3


def test_a_shot_conserves_its_energy_while_its_velocity_travels():
    start = bump()
    _, end = jax.jit(shoot)(start, METRIC, stable_steps(start, SPACING_MM))
    before, after = (float((jax.jit(METRIC.momentum)(v) * v).sum()) for v in (start, end))
    assert after == pytest.approx(before, rel=1e-3)
    assert np.abs(end - start).max() > 4


def test_a_shot_carries_its_momentum_along_the_flow():
    """EPDiff's solution is m₀ = |Dφ| Dφᵀ m₁∘φ, which ties the velocity's equation to the deformation's."""
    start = bump()
    field, end = map(np.asarray, jax.jit(shoot)(start, METRIC, stable_steps(start, SPACING_MM)))
    first, last = (np.asarray(jax.jit(METRIC.momentum)(v))[1:, 0] for v in (start, end))
    arrival = np.indices((48, 48)) + field[1:, 0] / 4
    slopes = np.stack(np.gradient(arrival, axis=(1, 2)))
    carried = np.stack([ndimage.map_coordinates(component, arrival, mode="nearest") for component in last])
    pulled_back = np.linalg.det(slopes.T).T * np.einsum("acyx,cyx->ayx", slopes, carried)
    assert np.linalg.norm(pulled_back - first) < 0.1 * np.linalg.norm(first)
    assert np.linalg.norm(last - first) > 0.5 * np.linalg.norm(first)


def test_a_shot_can_be_differentiated():
    def reach(scale):
        return jnp.sum(shoot(scale * bump(), METRIC, 4)[0] ** 2)

    value_and_slope = jax.jit(jax.value_and_grad(reach))
    difference = (value_and_slope(1.01)[0] - value_and_slope(0.99)[0]) / 0.02
    assert float(value_and_slope(1.0)[1]) == pytest.approx(float(difference), rel=0.01)


def test_shooting_does_not_run_away_on_a_large_change_of_a_sharp_shape():
    grid = pushed_slice().fixed.grid
    radius = np.hypot(*(np.indices(grid.shape)[1:] - 47.5))
    fixed, moving = (
        Image(np.clip(np.minimum(outer - radius, radius - inner) / 2 + 0.5, 0, 1), grid)
        for inner, outer in ((17, 35), (7, 23))
    )
    problem = Problem(
        prepare(fixed, "fixed"), prepare(moving, "moving"), np.eye(4), "squared_difference", None, Report()
    )
    nodes = lddmm.deform(problem, on_slice("epdiff", kernel_mm=30, iterations=40))
    warped = resample(moving, grid, densify(nodes.values, nodes.grid, np.eye(4), grid))
    assert np.abs(warped.voxels - fixed.voxels).mean() < 0.3 * np.abs(moving.voxels - fixed.voxels).mean()
