"""A discrete search for large and sliding motion, which gradients alone do not find.

Every node scores every whole-voxel shift in a box. Choosing the best shift and smoothing the choices then alternate,
with a growing pull towards the smooth field (the coupled convex scheme of Heinrich et al. 2014).
"""

from functools import reduce
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.geometry import Shape
from isowarp.kernels.device import compiled, is_accelerator
from isowarp.kernels.filtering import smooth
from isowarp.kernels.sampling import inside, sample, transformed, voxel_indices
from isowarp.registration.equations import Field, warp
from isowarp.registration.pyramid import Level

LABEL_BITS = 12
"""Enough for 13 shifts along each axis."""


class Search(NamedTuple):
    patch: float = 0.7
    """The sigma, in nodes, over which a shift is scored."""
    smoothing: float = 0.7
    """The sigma, in nodes, by which the chosen shifts are smoothed."""
    first_pull: float = 1e-4
    """Per mm², against a score of 1 for a perfect match."""
    last_pull: float = 3e-3
    rounds: int = 6


@compiled
def search(level: Level, settings: Search, *, nodes: Shape, reach: Shape) -> Field:
    """The field of best shifts, up to `reach` voxels along each axis."""
    counts = [2 * r + 1 for r in reach]
    shifts_mm = [(jnp.arange(counts[a]) - reach[a]) * level.spacing_mm[a] for a in range(3)]
    node_mm = level.node_spacing_mm(nodes)
    per_node = jnp.exp(jnp.log(node_mm[np.array(nodes) > 1]).mean()) / node_mm
    scores, best_scores = _scores(level, nodes, reach, settings.patch * per_node)

    def choose(round: Array, field: Field) -> Field:
        pull = settings.first_pull * (settings.last_pull / settings.first_pull) ** (round / (settings.rounds - 1))
        away = lax.optimization_barrier([pull * (shifts_mm[a][:, None] - field[a].ravel()) ** 2 for a in range(3)])
        best = jnp.unravel_index(_cheapest(scores, best_scores, away), counts)
        chosen = jnp.stack([(best[a] - reach[a]) * level.spacing_mm[a] for a in range(3)]).reshape(3, *nodes)
        return smooth(chosen, settings.smoothing * per_node)

    field: Field = lax.fori_loop(0, settings.rounds, choose, jnp.zeros((3, *nodes)))
    return field


def _scores(level: Level, nodes: Shape, reach: Shape, patch_nodes: Array) -> tuple[Array, Array]:
    """The mean product of fixed and shifted moving channels, as (z and y shift, x shift, node), and its maximum."""
    shape = level.fixed_weight.shape
    kz, ky, kx = (size // count for size, count in zip(shape, nodes, strict=True))
    depth, height, width = (2 * r + 1 for r in reach)
    padded = voxel_indices([size + 2 * r for size, r in zip(shape, reach, strict=True)])
    indices = transformed(level.fixed_to_moving_index, [i - r for i, r in zip(padded, reach, strict=True)])
    moving = lax.optimization_barrier(sample(level.moving, indices) * inside(shape, indices))

    def columns(volume: Array, count: int) -> Array:
        """Every kx-th column from each of `count` starts, so that the products below run along contiguous memory."""
        return jnp.stack([volume[..., start::kx][..., : nodes[2]] for start in range(count)], 1)

    # What the moving scan does not show has no say, or it would be drawn in across the edge by any chance match.
    fixed = columns(level.fixed * warp(level, None)[1] / (kz * ky * kx), kx)
    fixed, moving = lax.optimization_barrier((fixed, columns(moving, width + kx - 1)))

    def row(index: Array) -> tuple[Array, Array]:
        window = (*moving.shape[:2], *fixed.shape[2:])
        shifted = lax.optimization_barrier(
            lax.dynamic_slice(moving, (0, 0, index // height, index % height, 0), window)
        )
        products = [
            fixed[:, x, None, z::kz, y::ky] * shifted[:, x : x + width, z::kz, y::ky]
            for z, y, x in product(range(kz), range(ky), range(kx))
        ]
        scores = smooth(lax.optimization_barrier(reduce(jnp.add, reduce(jnp.add, products))), patch_nodes)
        scores = lax.optimization_barrier(scores.reshape(width, -1))
        return scores, reduce(jnp.maximum, scores)

    # A CPU is fastest on a row that fits its cache, and an accelerator on few large launches.
    scores, best = lax.map(row, jnp.arange(depth * height), batch_size=height if is_accelerator() else None)
    return scores, best.max(0)


def _cheapest(scores: Array, best_scores: Array, away: list[Array]) -> Array:
    """At each node, the label whose shortfall from the best score, plus its distance from the field, is least.

    Positive floats sort like integers, so with the label in the lowest bits a plain minimum does the work of argmin,
    which is several times slower.
    """
    rows, width, count = scores.shape
    label_mask = 2**LABEL_BITS - 1
    bases = (away[0][:, None] + away[1]).reshape(rows, count)

    def least(line: Array, base: Array, first_label: Array) -> Array:
        costs = [lax.bitcast_convert_type((best_scores - line[x]) + base + away[2][x], jnp.int32) for x in range(width)]
        labelled = [(bits & ~label_mask) | (first_label + x) for x, bits in enumerate(costs)]
        return jnp.asarray(reduce(jnp.minimum, labelled))

    def row(best: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, None]:
        return jnp.minimum(best, least(*lax.optimization_barrier(inputs))), None

    inputs = (scores, bases, jnp.arange(rows) * width)
    if is_accelerator():
        best = jax.vmap(least)(*inputs).min(0)
    else:
        best, _ = lax.scan(row, jnp.full(count, np.iinfo(np.int32).max), inputs)
    return jnp.bitwise_and(best, label_mask)
