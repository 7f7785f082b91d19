"""Operations on a field of nodes: composing, keeping it free of folds, and turning it into a dense field."""

from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.geometry import DisplacementField, Grid, Matrix, Voxels
from isowarp.kernels.device import compiled, is_accelerator
from isowarp.kernels.differences import neighbour, volume_change
from isowarp.kernels.filtering import interpolation_matrix, namespace, separable, smooth
from isowarp.kernels.sampling import displaced_indices, sample
from isowarp.kernels.transfers import padded_size, to_host
from isowarp.registration.equations import Field

SMALLEST_JACOBIAN = 0.01


def compose(field: Field, step: Field, spacing_mm: Array) -> Field:
    """The field that moves each point by `step` first and by `field` afterwards."""
    return step + sample(field, displaced_indices(step, spacing_mm))


def limit(step: Field, longest_mm: Array | float) -> Field:
    """Shorten long vectors smoothly, so that none exceeds `longest_mm`."""
    return step * lax.rsqrt(1 + (step[0] ** 2 + step[1] ** 2 + step[2] ** 2) / longest_mm**2)


def smallest_jacobian(field: Field, spacing_mm: Array) -> Array:
    """At each node, the least volume change over the eight cells that meet there."""
    sides = lax.optimization_barrier(
        [[(neighbour(field, a, s) - field) * (s / spacing_mm[a]) for s in (1, -1)] for a in range(3)]
    )
    corners: list[Array] = [volume_change(list(slopes)) for slopes in product(*sides)]
    least = corners[0]
    for corner in corners[1:]:
        least = jnp.minimum(least, corner)
    return least


@compiled
def unfold(field: Field, spacing_mm: Any) -> tuple[Field, Array]:
    """Smooth the field where it folds, and only there, until it does not. Also says whether that succeeded."""

    def relax(state: tuple[Field, Array, Array]) -> tuple[Field, Array, Array]:
        field, least, rounds = state
        # The zone widens with the rounds, so that a stubborn knot is smoothed along with its surroundings.
        width = jnp.full(3, 0.5 + 0.02 * rounds)
        zone = jnp.minimum(4 * width[0] ** 3 * smooth((least < 2 * SMALLEST_JACOBIAN).astype(jnp.float32), width), 1)
        field = field + zone * (smooth(field, width) - field)
        return field, smallest_jacobian(field, spacing_mm), rounds + 1

    start = (field, smallest_jacobian(field, spacing_mm), jnp.int32(0))
    field, least, _ = lax.while_loop(lambda s: (s[1].min() < SMALLEST_JACOBIAN) & (s[2] < 150), relax, start)
    return field, (least > 0).all()


def densify(field: Voxels | Field, nodes: Grid, fixed_to_moving: Matrix, grid: Grid) -> DisplacementField:
    """The displacement of x to fixed_to_moving(x + field(x)) at every voxel of a grid parallel to the nodes'.

    Beyond the outermost nodes the field keeps their value. An extra node past each end of `grid` lets the same
    interpolation carry the linear stage exactly, so the dense array is written once.
    """
    start = nodes.to_index(grid.origin)
    knots, matrices = [], []
    for axis, count in enumerate(nodes.shape):
        positions = start[axis] + np.arange(grid.shape[axis]) * grid.spacing[axis] / nodes.spacing[axis]
        knots.append(np.r_[min(positions[0], 0) - 1, np.arange(count), max(positions[-1], count - 1) + 1])
        matrices.append(interpolation_matrix(np.interp(positions, knots[-1], np.arange(count + 2)), count + 2))
    turn = (fixed_to_moving[:3, :3] @ np.transpose(nodes.direction)).astype(np.float32)
    per_index = (fixed_to_moving - np.eye(4)) @ nodes.index_to_patient
    ramps = [np.outer(knots[axis], per_index[:3, axis]).astype(np.float32) for axis in range(3)]
    ramps[0] += per_index[:3, 3].astype(np.float32)
    if is_accelerator():
        matrices = [np.pad(matrix, [(0, padded_size(len(matrix)) - len(matrix)), (0, 0)]) for matrix in matrices]
        dense = to_host(_compiled_spread(field, turn, ramps, matrices), (*grid.shape[:2], 3 * grid.shape[2]))
    else:
        dense = _spread(np.asarray(field), turn, ramps, matrices)
    return DisplacementField(dense.reshape(*grid.shape, 3), grid)


def _spread(field: Any, turn: Any, ramps: list[Any], matrices: list[Any]) -> Any:
    xp = namespace(field)
    with jax.default_matmul_precision("highest"):
        vectors = xp.moveaxis(xp.pad(field, [(0, 0), *[(1, 1)] * 3], mode="edge"), 0, -1) @ turn.T
    vectors += ramps[0][:, None, None]
    vectors += ramps[1][:, None] + ramps[2]
    # Folding the components into the last axis writes them interleaved, as ITK stores them.
    interleaving = xp.kron(matrices[2], np.eye(3, dtype=np.float32))
    return separable(vectors.reshape(*vectors.shape[:2], -1), [*matrices[:2], interleaving], order=(2, 1, 0))


_compiled_spread = compiled(_spread)
