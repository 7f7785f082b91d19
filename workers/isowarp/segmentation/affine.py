"""An affine fit between two people, in one compiled loop so that atlases can be batched.

The engine's own linear stage steps on the host, and is free to shear. Two people's organs match only loosely, so here
a prior holds the transform near a plain scaling.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.registration.equations import SYMMETRIC, agreement, linearise, warp
from isowarp.registration.pyramid import Level
from isowarp.registration.similarity import DataTerm

FIRMNESS = 0.015
"""The prior's weight, against the images' hold on a shift."""


def fit_affine(level: Level, term: DataTerm, so_far: Array, steps: int) -> tuple[Array, Array, Array]:
    """The improved matrix from fixed to moving indices, its `so_far`, and the agreement there.

    `so_far` is the 3×3 part of the transform along the grid's axes, which the prior pulls towards a scaling.
    """
    shape = np.array(level.fixed_weight.shape)
    nodes = tuple((shape // 2).tolist())
    # Positions are in units of the box's mean half-width, so that every parameter is a motion in mm.
    half_mm = jnp.mean(level.spacing_mm * shape) / 2
    lattice = np.indices(nodes).reshape(3, -1) - (np.array(nodes)[:, None] - 1) / 2
    basis = jnp.concatenate([lattice * level.node_spacing_mm(nodes)[:, None] / half_mm, jnp.ones_like(lattice[:1])])
    products = (basis[:, None] * basis).reshape(16, -1)
    to_local = jnp.diag(jnp.append(level.spacing_mm, 1)).at[:3, 3].set(-level.spacing_mm * (shape - 1) / 2)
    to_index = jnp.diag(jnp.append(1 / level.spacing_mm, 1)).at[:3, 3].set((shape - 1) / 2)
    entries = np.array([[SYMMETRIC.index((min(a, b), max(a, b))) for b in range(3)] for a in range(3)])
    scaling = np.eye(3, 4).ravel()
    prior = np.diag(np.tile([1.0, 1, 1, 0], 3)) - 0.8 * np.outer(scaling, scaling) / 3

    def advance(_: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        matrix, linear, _ = state
        placed = level._replace(fixed_to_moving_index=matrix)
        warped, weight = warp(placed, None)
        equations = lax.optimization_barrier(linearise(placed, term, warped, weight, nodes))
        moments = (jnp.stack(equations.curvature).reshape(6, -1) @ products.T).reshape(6, 4, 4)
        curvature = moments[entries].transpose(0, 2, 1, 3).reshape(12, 12)
        slope = (jnp.stack(equations.slope).reshape(3, -1) @ basis.T).ravel()
        unit = jnp.trace(curvature[3::4, 3::4]) / 3 + 1e-9
        strain_mm = jnp.pad(linear - jnp.eye(3), [(0, 0), (0, 1)]).ravel() * half_mm
        system = curvature + unit * (FIRMNESS * prior + 1e-3 * jnp.eye(12))
        # Unlike images make Gauss-Newton's steps too short.
        step_mm = -2 * jnp.linalg.solve(system, slope + unit * FIRMNESS * prior @ strain_mm).reshape(3, 4)
        step_mm /= jnp.maximum(jnp.abs(step_mm).sum(1).max() / (2 * level.scale_mm), 1)
        step = jnp.eye(4).at[:3].add(step_mm / jnp.array([half_mm, half_mm, half_mm, 1]))
        return matrix @ to_index @ step @ to_local, linear @ step[:3, :3], agreement(placed, warped, weight)

    with jax.default_matmul_precision("highest"):
        found: tuple[Array, Array, Array]
        found = lax.fori_loop(0, steps, advance, (level.fixed_to_moving_index, so_far, jnp.float32(0)))
    return found
