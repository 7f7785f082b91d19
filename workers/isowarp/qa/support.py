"""How far the images themselves support a field: where they match under it, and where they have structure to match."""

from functools import reduce

import jax.numpy as jnp
from jax import Array, lax

from isowarp.kernels.device import compiled
from isowarp.kernels.differences import gradient, pool
from isowarp.kernels.filtering import smooth
from isowarp.registration.equations import SYMMETRIC, Field, warp
from isowarp.registration.pyramid import Level

FAINTEST_ENERGY = 0.02
"""Of channels whose full contrast is 1. Fainter structure than this matches less, however alike it is."""

REACHES = (2.0, 4.0, 8.0)
"""In windows: how far around a place the structure that holds it is looked for."""
STRAIN = 0.1
"""Tissue may move against its surroundings by this share of the distance to them."""
HELD_WINDOWS = 0.1
"""How closely matching structure fixes a place along one direction, as a share of the window."""
UNHELD_MM = 6.0
"""The doubt along a direction that nothing holds."""


@compiled
def local_match(level: Level, field: Field, window_mm: float) -> tuple[Array, Array]:
    """At each node, SSIM's structure term under a field, from -1 to 1, and how much of it both scans show."""
    nodes = field.shape[1:]
    warped, weight = warp(level, field)
    factors = ((level.fixed, warped), (level.fixed, level.fixed), (warped, warped))
    sums = jnp.stack([pool(v, nodes) for v in (*(weight * reduce(jnp.add, a * b) for a, b in factors), weight)])
    shared, ours, theirs, seen = smooth(lax.optimization_barrier(sums), window_mm / level.node_spacing_mm(nodes))
    floor = FAINTEST_ENERGY * seen + 1e-3
    return shared * lax.rsqrt((ours + floor) * (theirs + floor)), sums[3]


@compiled
def blind_mm2(level: Level, trust: Array, window_mm: float) -> Array:
    """The variance that the lack of matching structure leaves at each node; 0 in texture that is fully trusted.

    An edge holds only the direction across it, so the holds of a place and of its surroundings add as tensors. The
    further off a hold is, the less it says.
    """
    nodes, window = trust.shape, window_mm / level.node_spacing_mm(trust.shape)
    slopes = lax.optimization_barrier(gradient(level.fixed, level.spacing_mm))
    products = [pool(level.fixed_weight * reduce(jnp.add, slopes[i] * slopes[j]), nodes) for i, j in SYMMETRIC]
    tensor = smooth(lax.optimization_barrier(jnp.stack(products)), window)
    rank = sum(size > 1 for size in nodes)
    hold = lax.optimization_barrier(tensor * (rank * trust / (tensor[0] + tensor[1] + tensor[2] + 1e-9)))

    held_mm2 = (HELD_WINDOWS * window_mm) ** 2
    precision = hold / held_mm2
    for reach in REACHES:
        precision += smooth(hold, reach * window) / (held_mm2 + (STRAIN * reach * window_mm) ** 2)
    # Nothing moves out of a slice.
    a, b, c = (precision[axis] + (UNHELD_MM**-2 if nodes[axis] > 1 else 1e4) for axis in range(3))
    d, e, f = precision[3:]
    minors = (b * c - f * f, a * c - e * e, a * b - d * d)
    determinant = a * minors[0] - d * (d * c - e * f) + e * (d * f - b * e)
    return jnp.maximum(sum(minors) / determinant - rank * held_mm2, 0)
