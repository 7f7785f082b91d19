"""The point-to-plane correspondence solver (Wang et al.), in NumPy or, differentiably, in JAX.

An edge shows only motion across itself. A contour point w with gradient g, matched to the ray r, must therefore move
into the plane through the source that holds r and the contour's tangent, (w − source) × g.
"""

from typing import Any, NamedTuple

import jax

from isowarp.kernels.filtering import namespace

Values = Any
"""A NumPy or a JAX array; one call takes one kind."""


class Planes(NamedTuple):
    """One equation for each point: `rows @ twist = distances_mm`. Join several views' with `concatenate`."""

    rows: Values
    distances_mm: Values


def planes(points_mm: Values, gradients: Values, source_mm: Values, rays: Values, pivot_mm: Values) -> Planes:
    """The equations of points, gradients and matched rays of shape (points, 3), for a twist about the pivot."""
    xp = namespace(rays)
    normals = xp.cross(xp.cross(points_mm - source_mm, gradients), rays)
    normals = normals / xp.sqrt((normals**2).sum(-1, keepdims=True) + 1e-12)
    rows = xp.concatenate([xp.cross(points_mm - pivot_mm, normals), normals], -1)
    return Planes(rows, ((source_mm - points_mm) * normals).sum(-1))


def solve_planes(equations: Planes, weights: Values) -> Values:
    """The twist (see `poses.from_twist`) of least weighted squares."""
    with jax.default_matmul_precision("highest"):
        weighted = equations.rows.T * weights
        return solve_damped(weighted @ equations.rows, weighted @ equations.distances_mm, 1e-4)


def solve_damped(curvature: Values, force: Values, damping: float = 1e-6) -> Values:
    """A twist from its normal equations. Damping holds still what they leave free."""
    xp = namespace(curvature)
    scales = xp.repeat(xp.diagonal(curvature).reshape(2, 3).mean(1), 3)
    return xp.linalg.solve(curvature + xp.diag(damping * scales + 1e-9), force)


def solve_planes_robustly(equations: Planes, weights: Values, scale_mm: float) -> Values:
    """The same, reweighted so that matches which miss by much more than `scale_mm` lose their say."""
    twist = solve_planes(equations, weights)
    for width_mm in (3 * scale_mm, 2 * scale_mm, scale_mm, scale_mm):
        missed = ((equations.rows * twist).sum(-1) - equations.distances_mm) / width_mm
        twist = solve_planes(equations, weights / (1 + missed**2) ** 2)
    return twist
