import jax
import jax.numpy as jnp
import numpy as np

from isowarp.geometry import apply_matrix
from isowarp.geometry.poses import from_six, from_twist, separation_mm
from isowarp.geometry.projection import unit
from isowarp.xray.planes import planes, solve_planes, solve_planes_robustly

RANDOM = np.random.default_rng(0)
SOURCE, PIVOT = np.array([0.0, -900, 0]), np.zeros(3)
POINTS = RANDOM.uniform(-80, 80, (200, 3))
GRADIENTS = unit(np.cross(POINTS - SOURCE, RANDOM.normal(size=(200, 3))))
TRUE = from_six([4, 6, -3, 2, -3, 1.5], PIVOT)
SEEN = apply_matrix(TRUE, POINTS) - SOURCE


def error_mm(rays, solve):
    pose = np.eye(4)
    for _ in range(6):
        equations = planes(apply_matrix(pose, POINTS), GRADIENTS @ pose[:3, :3].T, SOURCE, rays, PIVOT)
        pose = from_twist(solve(equations), PIVOT) @ pose
    return separation_mm(pose, TRUE, POINTS)


def test_matches_may_slide_along_the_contour():
    tangents = unit(np.cross(SEEN, GRADIENTS @ TRUE[:3, :3].T))
    slid = SEEN + RANDOM.uniform(-5, 5, (200, 1)) * tangents
    assert error_mm(slid, lambda equations: solve_planes(equations, np.ones(200))) < 1e-3


def test_wrong_matches_are_shut_out_by_weights_or_by_reweighting():
    good = np.arange(200) % 4 > 0
    rays = SEEN + 15 * ~good[:, None] * GRADIENTS
    assert error_mm(rays, lambda equations: solve_planes(equations, np.ones(200))) > 1
    assert error_mm(rays, lambda equations: solve_planes(equations, good * 1.0)) < 1e-3
    assert error_mm(rays, lambda equations: solve_planes_robustly(equations, np.ones(200), 1.0)) < 0.05


def test_a_loss_on_the_pose_tells_a_network_which_weights_to_lower():
    rays = SEEN + 15 * (np.arange(200) < 5)[:, None] * GRADIENTS
    clean = solve_planes(planes(POINTS, GRADIENTS, SOURCE, SEEN, PIVOT), np.ones(200))

    def loss(weights, rays):
        return ((solve_planes(planes(POINTS, GRADIENTS, SOURCE, rays, PIVOT), weights) - clean) ** 2).sum()

    slopes = np.asarray(jax.jit(jax.grad(loss))(jnp.ones(200), rays))
    assert np.abs(slopes).argmax() < 5
    assert slopes[:5].sum() > 0
