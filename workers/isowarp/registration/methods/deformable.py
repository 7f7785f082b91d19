"""The default method: a discrete search, then Gauss-Newton under total variation from coarse to fine.

Its lengths are multiples of one unit, 2 mm for ordinary scans, which follows the images' resolution and size.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from isowarp.geometry import Grid, Voxels
from isowarp.kernels.layers import Layer
from isowarp.registration.equations import Field
from isowarp.registration.flow import flow
from isowarp.registration.polarity import match_polarity
from isowarp.registration.problem import Problem
from isowarp.registration.pyramid import MOST_WORKING_VOXELS, Pair, working_grid, working_shape
from isowarp.registration.regulariser import Stiffness
from isowarp.registration.search import Search, search
from isowarp.registration.similarity import DataTerm, build_level
from isowarp.registration.sliding import borrow_motion
from isowarp.settings import Deformable


@dataclass(frozen=True)
class Stage:
    scale: float
    """In units."""
    steps: int
    borrowing: float = 0.0
    """How far off, in units, a node looks for a better motion; 0 for not at all."""
    window: float = 1.3
    least_broad_share: float = 0.25
    sharing: float = 1.5
    """In multiples of the scale."""
    firmness: float = 1.0
    sliding_strain: float = 0.12
    least_viscous: float = 0.0


STAGES = (
    Stage(2.8, steps=8, borrowing=8),
    Stage(2.0, steps=6, borrowing=6),
    Stage(1.4, steps=4, borrowing=4),
    Stage(1.0, steps=3, borrowing=3),
)
_fine = partial(Stage, least_broad_share=0.6, sliding_strain=0.05)
FINE_STAGES = (
    _fine(0.7, steps=8, window=7.0, sharing=2.4, firmness=0.35, least_viscous=0.04),
    _fine(0.5, steps=8, window=6.4, sharing=0.65, firmness=0.6, least_viscous=0.1),
)
"""For scans that resolve more than a unit along every axis. The window stays several units wide, above the noise."""

NOISE = 0.02
SEARCH_REACH_VOXELS = 6
WEAK_AGREEMENT = 0.35
"""Below this, as between CT and a streaky CBCT, many of the best local matches are chance."""


def deform(problem: Problem, settings: Deformable) -> Layer:
    unit_mm, fine = _plan(problem)
    stages = (*STAGES, *fine)
    pairs = problem.pyramid([unit_mm * stage.scale for stage in STAGES])
    if fine:
        pairs += problem.pyramid([unit_mm * stage.scale for stage in fine], tight=True)

    def solve(pair: Pair, field: Voxels | Field) -> Field:
        stage = stages[pairs.index(pair)]
        # MIND reaches further, but on faint shared structure it follows noise.
        if problem.kind == "mind" and settings.similarity == "auto" and (stage is stages[-1] or not _rich(problem)):
            return _by_polarity(pair, stage, field)
        if problem.kind in ("mind", "mutual_information"):
            return _by_descriptors(problem, pair, stage, field)
        return _by_like_contrast(problem, pair, stage, field, unit_mm)

    problem.report.advance(0.25, "Searching for large motion")
    problem.report.choose("search_reach_mm", round(2 * unit_mm * SEARCH_REACH_VOXELS, 1))
    return problem.descend(pairs, solve, start=_search(problem, pairs[2], 2 * unit_mm))


def _by_like_contrast(problem: Problem, pair: Pair, stage: Stage, field: Voxels | Field, unit_mm: float) -> Field:
    # Where whole images already agree closely, their brightness is comparable and says more than local detail alone.
    broad_share = max(float(np.interp(problem.agreement, (0.8, 0.9), (0.0, 0.6))), stage.least_broad_share)
    # Where the images say little, the field is stiff. Where they are much alike, what is left may be a strong local
    # strain, so only its steps are kept smooth.
    elastic = float(np.interp(problem.agreement, (0.3, 0.4), (0.9, 0.25)))
    viscous = float(np.interp(problem.agreement, (0.8, 0.9), (stage.least_viscous, 0.7)))
    problem.report.choose("stiffness", round(elastic, 2))
    elastic *= stage.firmness
    term = DataTerm(problem.kind, stage.window, NOISE, broad_share=broad_share)
    level, start = build_level(pair, term), jnp.asarray(field)
    if stage.borrowing and problem.agreement > WEAK_AGREEMENT:
        start = borrow_motion(level, start, _to_rest(pair), stage.borrowing * unit_mm, 2.5 * unit_mm)
    stiffness = Stiffness(elastic, stage.sliding_strain, viscous)
    return flow(level, term, start, stiffness, stage.sharing * pair.scale_mm, stage.steps)


def _rich(problem: Problem) -> bool:
    return problem.agreement > 0.5


def _by_descriptors(problem: Problem, pair: Pair, stage: Stage, field: Voxels | Field) -> Field:
    """MIND and mutual information say less about each place than correlation does, so neighbours must say more."""
    term = DataTerm(problem.kind, stage.window, NOISE)
    level, stiffness = build_level(pair, term), Stiffness(0.4 if _rich(problem) else 2.0, 0.12, 0.5)
    return flow(level, term, jnp.asarray(field), stiffness, stage.sharing * pair.scale_mm, stage.steps)


def _by_polarity(pair: Pair, stage: Stage, field: Voxels | Field) -> Field:
    """Across contrasts. CT shows soft tissue faintly, so the noise floor is lower and nodes share more widely."""
    term = DataTerm("correlation", stage.window, NOISE / 4, broad_share=0.0)
    level, result = build_level(pair, term), jnp.asarray(field)
    for _ in range(3):
        result = flow(match_polarity(level, result), term, result, Stiffness(0.06, 0.3, 0.0), 2.5 * pair.scale_mm, 4)
    return result


def _plan(problem: Problem) -> tuple[float, tuple[Stage, ...]]:
    """The unit, and the fine stages that the scans resolve."""
    box, tight = problem.box(), problem.box(tight=True)
    axes = np.array(box.shape) > 1
    spacings = np.maximum(box.spacing, problem.moving.grid.spacing)[axes]
    unit_mm = max(min(2.0, _geometric_mean(box.extent_mm[axes]) / 24), float(spacings.min()))

    def fits(box: Grid, scale: float) -> bool:
        return math.prod(working_shape(box, unit_mm * scale)) <= MOST_WORKING_VOXELS

    while not fits(box, 1):
        unit_mm *= 1.1
    resolved = [s for s in FINE_STAGES if unit_mm * s.scale > 0.93 * _geometric_mean(spacings) and fits(tight, s.scale)]
    return unit_mm, tuple(resolved) if problem.kind == "correlation" else ()


def _geometric_mean(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).mean()))


def _search(problem: Problem, finer: Pair, scale_mm: float) -> Layer:
    """Search on nodes of three voxels a side. Thick slices are nodes themselves, and move by one slice at most."""
    box = problem.box()
    thin = (np.array(box.spacing) < 1.6 * scale_mm) & (np.array(box.shape) > 1)
    counts = np.where(thin, working_shape(box, 3 * scale_mm), finer.grid.shape)
    z, y, x = np.where(thin, SEARCH_REACH_VOXELS, np.array(box.shape) > 1).tolist()
    grids = [working_grid(b, np.where(thin, 3, 1) * counts) for b in (box, finer.moving.grid)]
    fixed, moving = (replace(s, structures=None).on(g) for s, g in zip((finer.fixed, finer.moving), grids, strict=True))
    pair = Pair(fixed, moving, finer.fixed_to_moving, scale_mm)
    level, nodes = build_level(pair, DataTerm(problem.matching_kind, 2.0, NOISE)), pair.grid.resized(counts)
    doubtful = not _rich(problem) if problem.matching_kind == "mind" else problem.agreement < WEAK_AGREEMENT
    pull = (8e-3 if doubtful else 1.6e-3) / scale_mm**2
    settings = Search(first_pull=pull, last_pull=30 * pull)
    return Layer(search(level, settings, nodes=nodes.shape, reach=(z, y, x)), nodes)


def _to_rest(pair: Pair) -> Array:
    nodes = pair.node_grid()
    undo = (np.linalg.inv(pair.fixed_to_moving) - np.eye(4)) @ nodes.index_to_patient
    return jnp.asarray((np.array(nodes.direction) @ undo[:3]).astype(np.float32))
