"""Registering atlases to a target: a search over shifts, an affine fit, and a deformation around the structures.

What an atlas's registration gives depends on the two scans and the working shapes alone. So it can be kept, done on any
worker, and shared between the folds of a validation without one patient's contours reaching another's result.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from isowarp.geometry import Grid, Matrix, Shape, apply_matrix
from isowarp.kernels.filtering import smooth
from isowarp.kernels.layers import Layer
from isowarp.registration.engine import PLAUSIBLE_SCALES
from isowarp.registration.flow import flow
from isowarp.registration.methods import SOLVERS
from isowarp.registration.offset import likely_shifts
from isowarp.registration.problem import Problem
from isowarp.registration.pyramid import Level, Pair, working_grid
from isowarp.registration.regulariser import Stiffness
from isowarp.registration.report import Report
from isowarp.registration.similarity import DataTerm, build_level
from isowarp.segmentation.affine import fit_affine
from isowarp.segmentation.atlas import Atlas, Target, part_around
from isowarp.segmentation.batching import run_batch
from isowarp.segmentation.library import MARGIN_MM
from isowarp.segmentation.store import Match
from isowarp.settings import BSpline, Demons, Method
from isowarp.settings.segmentation import AtlasRegistration

REVISION = 1
"""Part of the key of a kept registration. Raise it whenever this module would give another result."""

NOISE = 0.02
SHIFT_TERM = DataTerm("correlation", 2.0, NOISE, broad_share=0.5)
AFFINE_TERM = DataTerm("correlation", 2.0, NOISE, broad_share=0.8)
"""Two people's fine detail does not correspond until their organs do, so mostly brightness is compared."""
AFFINE_STEPS = (10, 8)
AFFINE_FIRMNESS = 0.015
FOCUS_MM = 5.0
DEFORMING_TERM = DataTerm("correlation", 1.5, NOISE, broad_share=0.4)
STIFFNESS = Stiffness(0.18, 0.12, 0.0)
STAGES = ((12, 1.5), (8, 1.5), (6, 1.0), (7, 0.7))
"""For each level: the steps, and how widely nodes share their equations, in multiples of its scale."""
FEWEST_ACROSS = 12


def place(target: Target, atlases: Sequence[Atlas], shapes: Sequence[Shape], batch: int) -> list[Match]:
    """The affine stage. Structures that land outside the target keep the shift that put them there."""
    at_rest = Layer(np.zeros((3, 1, 1, 1), np.float32), target.detail.grid.resized((1, 1, 1)))
    matches, pyramids = [], {}
    for index, atlas in enumerate(atlases):
        matrix = np.eye(4)
        if shifts := likely_shifts(target.overview, atlas.scan.overview, SHIFT_TERM, 1):
            matrix[:3, 3] = shifts[0]
            if pairs := _pyramid(target, atlas, matrix, _levels(shapes)[:2]):
                pyramids[index] = pairs
        matches.append(Match(matrix, at_rest, 0.0, "" if shifts else "No part of it resembles the image."))
    for depth, steps in enumerate(AFFINE_STEPS if pyramids else ()):
        placed = {i: replace(pairs[depth], fixed_to_moving=matches[i].fixed_to_moving) for i, pairs in pyramids.items()}
        calls = [
            (_focused(p, atlases[i]), AFFINE_TERM, _along_axes(p), AFFINE_FIRMNESS, steps) for i, p in placed.items()
        ]
        for (index, pair), (found, score) in zip(placed.items(), run_batch(fit_affine, calls, batch), strict=True):
            matrix = pair.moving.grid.index_to_patient @ found @ pair.grid.patient_to_index
            if np.isfinite(matrix).all():
                matches[index] = Match(matrix, at_rest, float(score), _implausible(matrix))
    return matches


def deform(
    target: Target,
    atlases: Sequence[Atlas],
    starts: Sequence[Match],
    shapes: Sequence[Shape],
    method: AtlasRegistration,
    batch: int,
) -> list[Match]:
    """The deformable stage. Only the default is batched: the named methods' solvers take one pair at a time."""
    levels = _levels(shapes) if method == "deformable" else shapes[::2]
    pyramids = {
        index: pairs
        for index, (atlas, start) in enumerate(zip(atlases, starts, strict=True))
        if (pairs := _pyramid(target, atlas, start.fixed_to_moving, levels))
    }
    if method == "deformable":
        fields = _by_flow(list(pyramids.values()), batch) if pyramids else []
    else:
        fields = [_by_named_method(pairs, method) for pairs in pyramids.values()]
    matches = list(starts)
    for index, field in zip(pyramids, fields, strict=True):
        finite = np.isfinite(field.values).all()
        change = {"nodes": field} if finite else {"fault": "Its deformation grew without bound."}
        matches[index] = replace(starts[index], **change)  # type: ignore[arg-type]
    return matches


def _levels(shapes: Sequence[Shape]) -> list[Shape]:
    """One shape for each of `STAGES`. A level that would show too little is replaced by the next finer one."""
    usable = [shape for shape in shapes[1:-1] if sorted(shape)[1] >= FEWEST_ACROSS] + [shapes[-1]]
    return [usable[0]] * (len(STAGES) - len(usable)) + usable


def _pyramid(target: Target, atlas: Atlas, fixed_to_moving: Matrix, shapes: Sequence[Shape]) -> list[Pair]:
    """Around where the atlas's structures land, coarse to fine; empty if they land outside the target."""
    landed = apply_matrix(np.linalg.inv(fixed_to_moving), atlas.grid.corners)
    fixed, moving = target.detail, atlas.scan.detail
    ours, theirs = (
        part_around(fixed.grid, landed, MARGIN_MM),
        part_around(moving.grid, atlas.grid.corners, MARGIN_MM + 4),
    )
    if not (ours and theirs and part_around(fixed.grid, landed, 0)):
        return []
    pairs = []
    for shape in reversed(shapes):
        fixed, moving = fixed.on(working_grid(ours, shape)), moving.on(working_grid(theirs, shape))
        pairs.append(Pair(fixed, moving, fixed_to_moving, float(np.median(fixed.grid.spacing))))
    return pairs[::-1]


def _focused(pair: Pair, atlas: Atlas) -> Level:
    """A level on which little counts but the atlas's structures and their rim: the rest differs between people."""
    grid, level = pair.moving.grid, build_level(pair, AFFINE_TERM)
    filled = Layer(atlas.maps.any(0).astype(np.float32), atlas.grid).on(grid).values
    near = smooth(filled, FOCUS_MM / np.array(grid.spacing))
    focus = 0.02 + 0.98 * np.minimum(5 * near / max(float(near.max()), 1e-9), 1)
    return level._replace(moving_weight=np.asarray(level.moving_weight) * focus)


def _along_axes(pair: Pair) -> Matrix:
    turn = np.array(pair.moving.grid.direction) @ pair.fixed_to_moving[:3, :3] @ np.transpose(pair.grid.direction)
    return np.asarray(turn, np.float32)  # type: ignore[return-value]


def _implausible(matrix: Matrix) -> str:
    scales = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    least, most = PLAUSIBLE_SCALES
    return "" if least <= scales.min() and scales.max() <= most else "Its affine stage distorts it beyond belief."


def _by_flow(pyramids: Sequence[Sequence[Pair]], batch: int) -> list[Layer]:
    fields = [Layer(np.zeros((3, 1, 1, 1), np.float32), pairs[0].grid.resized((1, 1, 1))) for pairs in pyramids]
    for pairs, (steps, sharing) in zip(zip(*pyramids, strict=True), STAGES, strict=True):
        # Not `Pair.node_grid`, whose shape follows each pair's spacing.
        grids = [pair.grid.resized(np.array(pair.grid.shape) // 2) for pair in pairs]
        calls = [
            (build_level(p, DEFORMING_TERM), DEFORMING_TERM, f.on(grid).values, STIFFNESS, sharing * p.scale_mm, steps)
            for p, f, grid in zip(pairs, fields, grids, strict=True)
        ]
        fields = [Layer(np.asarray(v), grid) for v, grid in zip(run_batch(flow, calls, batch), grids, strict=True)]
    return fields


@dataclass(frozen=True, eq=False)
class _OnSharedShapes(Problem):
    """Gives a named method the library's shapes in place of its own, which would be new for nearly every atlas."""

    pairs: Sequence[Pair] = ()

    def box(self) -> Grid:
        return self.pairs[-1].grid

    def pyramid(self, scales_mm: Sequence[float]) -> list[Pair]:
        return [replace(pair, scale_mm=mm) for pair, mm in zip(self.pairs[-len(scales_mm) :], scales_mm, strict=True)]


def _by_named_method(pairs: Sequence[Pair], name: AtlasRegistration) -> Layer:
    finest = pairs[-1]
    mm = float(np.clip(finest.scale_mm, 0.5, 20))
    method: Method = BSpline(mm, len(pairs), 5, control_spacing_mm=6 * mm, bending_mm=mm)
    if name == "demons":
        method = Demons(mm, len(pairs), 10, smoothing_mm=1.1 * mm, step_smoothing_mm=2 * mm)
        pairs = [pair if pair.fixed.hounsfield else _equally_bright(pair) for pair in pairs]
    problem = _OnSharedShapes(
        finest.fixed, finest.moving, finest.fixed_to_moving, "correlation", None, Report(), pairs=pairs
    )
    return SOLVERS[type(method)](problem, method)


def _equally_bright(pair: Pair) -> Pair:
    """Demons takes equal values for the same tissue, which two MR scans do not have."""
    ours, theirs = (scan.signal.values[scan.scanned.values > 0.9] for scan in (pair.fixed, pair.moving))
    if not (ours.size and theirs.size):
        return pair
    gain = ours.std() / (theirs.std() + 1e-6)
    values = gain * pair.moving.signal.values + (ours.mean() - gain * theirs.mean()) * pair.moving.scanned.values
    return replace(pair, moving=replace(pair.moving, signal=Layer(values, pair.moving.grid)))
