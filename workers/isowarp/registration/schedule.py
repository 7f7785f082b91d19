"""The levels that a named method runs through, from its settings."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from isowarp.errors import InputError
from isowarp.geometry import Grid, Voxels
from isowarp.kernels.layers import Layer
from isowarp.registration.fields import unfold
from isowarp.registration.problem import Problem
from isowarp.registration.pyramid import MOST_WORKING_VOXELS, Level, Pair, working_shape
from isowarp.registration.similarity import DataTerm, build_level
from isowarp.settings import Method
from isowarp.settings.named import Multiresolution

FEWEST_VOXELS_ACROSS = 8
"""A level coarser than this shows too little anatomy to match."""


@dataclass(frozen=True, eq=False)
class Stage:
    """One level, and what the settings mean on it."""

    level: Level
    nodes: Grid
    coarseness: float
    """1 at the finest level, then 2, 4 and so on."""
    steps: int

    def unfolded(self, field: Array, spacing_mm: float | None = None) -> Array:
        """Smooth away any fold in a field on the nodes, or on a lattice of another spacing."""
        return unfold(field, jnp.asarray(np.full(3, spacing_mm or self.nodes.spacing, np.float32)))[0]


def pyramid(problem: Problem, settings: Multiresolution) -> list[Pair]:
    """The finest level is made coarser than asked only where it would outgrow the memory that was reserved."""
    box, finest_mm = problem.box(), float(settings.finest_mm)
    while math.prod(working_shape(box, finest_mm)) > MOST_WORKING_VOXELS:
        finest_mm *= 1.1
    coarsest_mm = np.sort(box.extent_mm * (np.array(box.shape) > 1))[1] / FEWEST_VOXELS_ACROSS
    scales_mm = [finest_mm * 2**k for k in reversed(range(1, settings.levels))]
    return problem.pyramid([*(mm for mm in scales_mm if mm <= coarsest_mm), finest_mm])


def coarse_to_fine(
    problem: Problem,
    settings: Multiresolution,
    term: DataTerm,
    improve: Callable[[Stage, Array], Array],
    pairs: list[Pair] | None = None,
    start: Layer | None = None,
) -> Layer:
    """Carry a field through the levels; `improve` takes it one level further."""
    levels = pairs or pyramid(problem, settings)

    def solve(pair: Pair, field: Voxels | Array) -> Array:
        coarseness = pair.scale_mm / levels[-1].scale_mm
        stage = Stage(build_level(pair, term), pair.node_grid(), coarseness, round(settings.iterations * coarseness))
        return improve(stage, jnp.asarray(field))

    return problem.descend(levels, solve, start=start)


def require_equal_contrast(problem: Problem, settings: Method) -> None:
    if problem.matching_kind == "mind":
        raise InputError(
            f"The {settings.name} method needs images of the same contrast, and these differ as CT and MR do; "
            "choose deformable, bspline or evolution."
        )
