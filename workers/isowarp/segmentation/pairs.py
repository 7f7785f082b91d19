"""Registering atlases to a target: a search over shifts, an affine fit, and a deformation around the structures.

What an atlas's registration gives depends on the two scans and the working shapes alone. So it can be kept, done on any
worker, and shared between the folds of a validation without one patient's contours reaching another's result.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from isowarp.geometry import Grid, Matrix, Shape, apply_matrix
from isowarp.kernels.layers import Layer
from isowarp.registration.engine import PLAUSIBLE_SCALES
from isowarp.registration.methods import SOLVERS
from isowarp.registration.offset import likely_shifts
from isowarp.registration.problem import Problem
from isowarp.registration.pyramid import Pair, working_grid
from isowarp.registration.report import Report
from isowarp.registration.scan import Scan
from isowarp.registration.similarity import DataTerm
from isowarp.segmentation import programs
from isowarp.segmentation.atlas import Atlas, Target, part_around
from isowarp.segmentation.library import MARGIN_MM
from isowarp.segmentation.store import Match
from isowarp.settings import BSpline, Demons, Method
from isowarp.settings.segmentation import AtlasRegistration

REVISION = 1
"""Part of the key of a kept registration. Raise it whenever this module or its programs would give another result."""

SHIFT_TERM = DataTerm("correlation", 2.0, programs.NOISE, broad_share=0.5)
FEWEST_ACROSS = 12


def place(target: Target, atlases: Sequence[Atlas], shapes: Sequence[Shape], batch: int) -> list[Match]:
    """The affine stage. Structures that land outside the target keep the shift that put them there."""
    at_rest = Layer(np.zeros((3, 1, 1, 1), np.float32), target.detail.grid.resized((1, 1, 1)))
    levels, matches, pairs = _levels(shapes)[:2], [], {}
    for index, atlas in enumerate(atlases):
        matrix = np.eye(4)
        if shifts := likely_shifts(target.overview, atlas.scan.overview, SHIFT_TERM, 1):
            matrix[:3, 3] = shifts[0]
            if pair := _pair(target, atlas, matrix, levels[-1]):
                filled = Layer(np.asarray(atlas.maps.any(0), np.float32), atlas.grid).on(pair.moving.grid)
                pairs[index] = replace(pair, moving=replace(pair.moving, focus=filled))
        matches.append(Match(matrix, at_rest, 0.0, "" if shifts else "No part of it resembles the image."))
    fits = programs.run_batch(programs.place, list(map(_arrays, pairs.values())), levels, batch)
    for (index, pair), (found, agreement) in zip(pairs.items(), fits, strict=True):
        matrix = pair.moving.grid.index_to_patient @ found @ pair.grid.patient_to_index
        if _plausible(matrix):
            matches[index] = Match(matrix, at_rest, float(agreement))
        else:
            matches[index] = replace(matches[index], fault="Its affine stage distorts it as no body differs.")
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
    pairs = {
        index: pair
        for index, (atlas, start) in enumerate(zip(atlases, starts, strict=True))
        if (pair := _pair(target, atlas, start.fixed_to_moving, shapes[-1]))
    }
    if method == "deformable":
        found = programs.run_batch(programs.deform, list(map(_arrays, pairs.values())), _levels(shapes), batch)
        fields = [Layer(one, pair.grid.resized(one.shape[1:])) for one, pair in zip(found, pairs.values(), strict=True)]
    else:
        fields = [_by_named_method(pair, shapes[::2], method) for pair in pairs.values()]
    matches = list(starts)
    for index, field in zip(pairs, fields, strict=True):
        if np.isfinite(field.values).all():
            matches[index] = replace(starts[index], nodes=field)
        else:
            matches[index] = replace(starts[index], fault="Its deformation grew without bound.")
    return matches


def _levels(shapes: Sequence[Shape]) -> list[Shape]:
    """One shape for each deformable stage. A level that would show too little is replaced by the next finer one."""
    usable = [shape for shape in shapes[1:-1] if sorted(shape)[1] >= FEWEST_ACROSS] + [shapes[-1]]
    return [usable[0]] * (len(programs.STAGES) - len(usable)) + usable


def _pair(target: Target, atlas: Atlas, fixed_to_moving: Matrix, shape: Shape) -> Pair | None:
    """Around where the atlas's structures land; None if that is outside the target."""
    landed = apply_matrix(np.linalg.inv(fixed_to_moving), atlas.grid.corners)
    fixed, moving = target.detail, atlas.scan.detail
    ours = part_around(fixed.grid, landed, MARGIN_MM)
    theirs = part_around(moving.grid, atlas.grid.corners, MARGIN_MM + 4)
    if not (ours and theirs and part_around(fixed.grid, landed, 0)):
        return None
    fixed, moving = fixed.on(working_grid(ours, shape)), moving.on(working_grid(theirs, shape))
    return Pair(fixed, moving, fixed_to_moving, float(np.median(fixed.grid.spacing)))


def _arrays(pair: Pair) -> programs.Arrays:
    fixed, moving = (np.stack([s.signal.values, s.scanned.values, s.focus.values]) for s in (pair.fixed, pair.moving))
    spacings_mm = np.array([pair.grid.spacing, pair.moving.grid.spacing], np.float32)
    return programs.Arrays(fixed, moving, pair.index_matrix(pair.fixed_to_moving), spacings_mm)


def _plausible(matrix: Matrix) -> bool:
    if not np.isfinite(matrix).all():
        return False
    scales = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    return bool(PLAUSIBLE_SCALES[0] <= scales.min() and scales.max() <= PLAUSIBLE_SCALES[1])


@dataclass(frozen=True, eq=False)
class _OnSharedShapes(Problem):
    """Gives a named method the library's shapes in place of its own, which would be new for nearly every atlas."""

    shapes: Sequence[Shape] = ()

    def box(self, *, tight: bool = False) -> Grid:
        return self.fixed.grid

    def pyramid(self, scales_mm: Sequence[float], *, tight: bool = False) -> list[Pair]:
        def on(scan: Scan, shape: Shape) -> Scan:
            return scan if shape == scan.grid.shape else scan.on(scan.grid.resized(shape))

        levels = zip(self.shapes[-len(scales_mm) :], scales_mm, strict=True)
        return [
            _EvenPair(on(self.fixed, shape), on(self.moving, shape), self.fixed_to_moving, mm) for shape, mm in levels
        ]


class _EvenPair(Pair):
    def node_grid(self, every: int = 2) -> Grid:
        """Whatever the pair's spacing, for the same reason."""
        return self.grid.resized(np.array(self.grid.shape) // every)


def _by_named_method(pair: Pair, shapes: Sequence[Shape], name: AtlasRegistration) -> Layer:
    mm = float(np.clip(pair.scale_mm, 0.5, 20))
    method: Method = BSpline(mm, len(shapes), 5, control_spacing_mm=6 * mm, bending_mm=mm)
    if name == "demons":
        method = Demons(mm, len(shapes), 10, smoothing_mm=1.1 * mm, step_smoothing_mm=2 * mm)
        pair = pair if pair.fixed.hounsfield else _equally_bright(pair)
    problem = _OnSharedShapes(
        pair.fixed, pair.moving, pair.fixed_to_moving, "correlation", None, Report(), shapes=shapes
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
