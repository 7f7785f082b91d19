"""The smoothest step that satisfies the data term's equations."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from isowarp.kernels.differences import neighbour
from isowarp.registration.equations import Equations, Field

SWEEPS = 10


class Stiffness(NamedTuple):
    """Weights against a data term whose full mismatch costs about 1."""

    elastic: float
    """On the gradient of the whole field."""
    sliding_strain: float
    """Strain beyond this costs linearly instead of squared (total variation), which lets organs slide."""
    viscous: float
    """On the gradient of each step alone, which smooths the path without pulling the result back."""
    damping: float = 0.02


def regularised_step(equations: Equations, field: Field, spacing_mm: Array, scale_mm: Array, k: Stiffness) -> Field:
    """Minimise the linearised data term plus the regulariser, by accelerated block-Jacobi sweeps over the nodes."""
    axes = [axis for axis in range(3) if field.shape[axis + 1] > 1]
    components = list(field)
    strain = sum(((neighbour(u, a, 1) - u) / spacing_mm[a]) ** 2 for a in axes for u in components)
    elastic = lax.optimization_barrier(k.elastic * lax.rsqrt(1 + strain / k.sliding_strain**2))

    # The link to the next node along an axis is weighted at this node, and the link to the previous one there.
    def links(weight: Array) -> list[tuple[int, int, Array]]:
        return [
            (a, s, (weight if s > 0 else neighbour(weight, a, -1)) / spacing_mm[a] ** 2) for a in axes for s in (1, -1)
        ]

    pull = [
        sum(w * (neighbour(u, a, s) - u) for a, s, w in links(elastic)) - slope
        for u, slope in zip(components, equations.slope, strict=True)
    ]
    coupling = links(elastic + k.viscous)
    inverse = _inverse(equations.curvature, sum(w for _, _, w in coupling) + k.damping / scale_mm**2)
    pull, inverse, weights = lax.optimization_barrier((pull, inverse, [w for _, _, w in coupling]))

    def solve(force: list[Array]) -> list[Array]:
        rows = ((0, 3, 4), (3, 1, 5), (4, 5, 2))
        return [inverse[i] * force[0] + inverse[j] * force[1] + inverse[m] * force[2] for i, j, m in rows]

    def sweep(step: list[Array], before: list[Array]) -> list[Array]:
        force = lax.optimization_barrier(
            [
                p + sum(w * neighbour(d, a, s) for (a, s, _), w in zip(coupling, weights, strict=True))
                for p, d in zip(pull, step, strict=True)
            ]
        )
        return [old + 1.5 * (new - old) for new, old in zip(solve(force), before, strict=True)]

    def two_sweeps(_: Array, state: tuple[list[Array], list[Array]]) -> tuple[list[Array], list[Array]]:
        step, before = state
        before = sweep(step, before)
        return sweep(before, step), before

    start = (solve(pull), [jnp.zeros_like(p) for p in pull])
    return jnp.stack(lax.fori_loop(0, SWEEPS // 2, two_sweeps, start)[0])


def _inverse(symmetric: tuple[Array, ...], diagonal: Array | float) -> list[Array]:
    """The six entries of the inverse of a symmetric matrix with `diagonal` added."""
    a, b, c = (entry + diagonal for entry in symmetric[:3])
    d, e, f = symmetric[3:]
    cofactors = [b * c - f * f, a * c - e * e, a * b - d * d, e * f - d * c, d * f - b * e, d * e - a * f]
    scale = 1 / (a * cofactors[0] + d * cofactors[3] + e * cofactors[4])
    return [cofactor * scale for cofactor in cofactors]
