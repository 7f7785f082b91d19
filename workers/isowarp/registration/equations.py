"""The data term, linearised at the current transform: what every Gauss-Newton solver here starts from."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from isowarp.kernels.differences import gradient, pool
from isowarp.kernels.filtering import resize
from isowarp.kernels.sampling import displaced_indices, inside, sample, transformed, voxel_indices
from isowarp.registration.information import information_residual
from isowarp.registration.pyramid import Level
from isowarp.registration.similarity import DataTerm

Field = Float[Array, "3 nz ny nx"]
"""A displacement in mm at each node of a grid that spans the level's, with components along that grid's axes."""

LANDMARK_REACH_MM = 6.0

SYMMETRIC = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))


class Equations(NamedTuple):
    """Near the current transform, a node's step d costs ½ dᵀ·curvature·d + slope·d, with d in mm."""

    curvature: tuple[Array, ...]
    """The six entries of a symmetric matrix, in the order of `SYMMETRIC`."""
    slope: tuple[Array, ...]


def warp(level: Level, field: Field | None) -> tuple[Array, Array]:
    """The moving channels at the fixed voxels, and a weight that is zero outside either scan or the region."""
    shape = level.fixed_weight.shape
    indices = voxel_indices(shape)
    if field is not None:
        indices = displaced_indices([resize(component, shape) for component in field], level.spacing_mm)
    indices = transformed(level.fixed_to_moving_index, indices)
    weight = level.fixed_weight * sample(level.moving_weight, indices, nearest=True) * inside(shape, indices)
    # Without the barrier the gathers would be repeated inside every stencil that reads their result.
    warped, weight = lax.optimization_barrier((sample(level.moving, indices), weight))
    return warped, weight


def robust_weight(weight: Array, residuals: Sequence[Array]) -> Array:
    """Makes large residuals count linearly rather than squared: gas, contrast agent and lesions have no counterpart."""
    return weight * lax.rsqrt(1 + sum(r**2 for r in residuals))


def cost(level: Level, warped: Array, weight: Array) -> Array:
    """At each voxel, the data term whose slope `robust_weight` gives."""
    return weight * (jnp.sqrt(1 + ((warped - level.fixed) ** 2).sum(0)) - 1)


def linearise(level: Level, term: DataTerm, warped: Array, weight: Array, nodes: Sequence[int]) -> Equations:
    """Gauss-Newton's equations for a step that is composed with the current transform, averaged over each node."""
    residuals = list(warped - level.fixed)
    # Using both images' gradients makes the step nearly exact to second order (efficient second-order minimisation).
    slopes = [gradient(channel, level.spacing_mm) for channel in 0.6 * warped + 0.4 * level.fixed]
    if term.kind == "mutual_information":
        residuals[0], gain = lax.optimization_barrier(information_residual(level.fixed[0], warped[0], weight))
        slopes[0] = [gain * slope for slope in gradient(warped[0], level.spacing_mm)]
    root = lax.optimization_barrier(jnp.sqrt(robust_weight(weight, residuals)))
    rows = lax.optimization_barrier(
        [[root * value for value in (*slope, r)] for slope, r in zip(slopes, residuals, strict=True)]
    )

    def mean_product(i: int, j: int) -> Array:
        return pool(sum((row[i] * row[j] for row in rows[1:]), rows[0][i] * rows[0][j]), nodes)

    return Equations(tuple(mean_product(i, j) for i, j in SYMMETRIC), tuple(mean_product(i, 3) for i in range(3)))


def landmark_equations(level: Level, field: Field) -> tuple[Array, Array]:
    """The landmarks' curvature (one value a node, the same in all directions) and slope; zeros if there are none.

    Each pair pulls its whole neighbourhood by its own miss. Pulling one node alone would raise a spike there.
    """
    nodes = field.shape[1:]
    if level.anchors is None:
        return jnp.zeros(nodes), jnp.zeros_like(field)
    position_mm, wanted_mm, weight = level.anchors
    node_mm = level.node_spacing_mm(nodes)
    indices = position_mm / node_mm[:, None] - 0.5
    sigmas = jnp.maximum(LANDMARK_REACH_MM / node_mm, 0.7)
    bells = [jnp.exp(-0.5 * ((jnp.arange(n) - indices[a, :, None]) / sigmas[a]) ** 2) for a, n in enumerate(nodes)]
    pulls = jnp.concatenate([weight[None], weight * (sample(field, indices) - wanted_mm)]) * 4 / level.scale_mm**2
    spread = jnp.einsum("cp,pz,py,px->czyx", pulls, *bells, precision=lax.Precision.HIGHEST)
    return spread[0], spread[1:]


def equations_at(level: Level, term: DataTerm, field: Field) -> Equations:
    """Everything that pulls on a field's nodes: the images, the guiding structures and the landmarks."""
    curvature, slope = linearise(level, term, *warp(level, field), field.shape[1:])
    if level.anchors is not None:
        firmness, pull = landmark_equations(level, field)
        curvature = (*(entry + firmness for entry in curvature[:3]), *curvature[3:])
        slope = tuple(ours + theirs for ours, theirs in zip(slope, pull, strict=True))
    equations: Equations = lax.optimization_barrier(Equations(curvature, slope))
    return equations


def agreement(level: Level, warped: Array, weight: Array) -> Array:
    """The correlation of the fixed and warped channels over their overlap, from -1 to 1."""
    sums = [(weight * a * b).sum() for a, b in ((level.fixed, warped), (level.fixed,) * 2, (warped,) * 2)]
    return sums[0] * lax.rsqrt(sums[1] * sums[2] + 1e-12)
