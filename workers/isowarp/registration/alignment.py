"""The linear stage from start to end: where to begin, what to compare, and whether the images overlap at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Landmarks, Matrix, Points, apply_matrix
from isowarp.registration.linear import Alignment, linear_levels, refine
from isowarp.registration.offset import likely_shifts
from isowarp.registration.pyramid import NO_OVERLAP
from isowarp.registration.scan import Scan
from isowarp.registration.similarity import DataTerm, Kind

CLEAR_MATCH = {"correlation": 0.3, "mind": 0.36}
"""Unrelated anatomy, such as a brain and a liver, agrees by up to 0.6 of this."""
CLEAR_STRENGTH = 1.3


@dataclass(frozen=True)
class Start:
    alignment: Alignment
    kind: Kind
    origin: str
    """Where the best candidate came from, in words for the record."""
    apart: bool = False
    """Whether the images had no place in common as their files placed them."""

    @property
    def strength(self) -> float:
        """1 for a clear match. A sliver of overlap can agree closely by chance, so it counts for less."""
        return self.alignment.agreement * min(self.alignment.overlap / 0.3, 1) / CLEAR_MATCH[self.kind]

    def doubt(self) -> str:
        """Why this alignment cannot be trusted, if it cannot."""
        if self.strength >= (0.2 if self.origin == "landmarks" else 0.6):
            return ""
        return "The images match no better than unrelated ones would; they may not show the same anatomy."

    def caution(self) -> str:
        """What a reviewer should look at first, if anything."""
        if self.apart:
            return "The images lay apart; check that they show the same anatomy."
        if self.strength < CLEAR_STRENGTH:
            return "The images match only weakly; check the anatomy and its orientation."
        return ""


def find_start(
    fixed: Scan, moving: Scan, kinds: Sequence[Kind], landmarks: Landmarks | None, given: Matrix | None = None
) -> Start:
    """A coarse rigid alignment. A later data term is tried only if the one before it finds no clear match."""
    # Outlines always match, and would vouch for images that do not.
    fixed, moving = replace(fixed, structures=None), replace(moving, structures=None)
    starts = []
    for kind in kinds:
        starts.append(_best_start(fixed, moving, kind, landmarks, given))
        if starts[-1].strength >= CLEAR_STRENGTH:
            break
    best = max(starts, key=lambda start: start.strength)
    if landmarks is None and given is None and not _boxes_meet(fixed, moving):
        # Two parts of one body can agree by 0.45. Where the scanner says they lie apart, more is needed.
        one_frame = fixed.grid.frame_of_reference == moving.grid.frame_of_reference != ""
        if best.strength < (1.8 if one_frame else 0.85):
            raise InputError(NO_OVERLAP)
        return replace(best, apart=True)
    return best


def _best_start(fixed: Scan, moving: Scan, kind: Kind, landmarks: Landmarks | None, given: Matrix | None) -> Start:
    term = DataTerm(kind)
    if given is not None:
        return Start(align(fixed, moving, given, term, (16, 32), landmarks=landmarks), kind, "given alignment")
    candidates: list[tuple[Points, str, float]] = []
    if landmarks is not None:
        candidates.append(((landmarks.moving_mm - landmarks.fixed_mm).mean(0), "landmarks", 1))
    else:
        # Repeating anatomy, such as vertebrae, gives near ties. They go to the position that the scanner recorded.
        if _boxes_meet(fixed, moving):
            candidates.append((np.zeros(3), "scanner position", 1.1))
        candidates += [(shift, "search over all shifts", 1) for shift in likely_shifts(fixed, moving, term, count=2)]
    scored = []
    visited: list[Points] = []
    for shift, origin, favour in candidates:
        # A start near where another began or ended would lead to the same place.
        if any(np.linalg.norm(shift - other) <= _step_mm(fixed) for other in visited):
            continue
        start = np.eye(4)
        start[:3, 3] = shift
        try:
            found = align(fixed, moving, start, term, (16, 32), landmarks=landmarks)
        except InputError:  # this candidate leaves the anatomy apart
            continue
        visited += [shift, apply_matrix(found.fixed_to_moving, fixed.grid.centre) - fixed.grid.centre]
        scored.append((favour * found.merit, Start(found, kind, origin)))
    if not scored:
        raise InputError(NO_OVERLAP)
    return max(scored, key=lambda entry: entry[0])[1]


def align_region(
    region: Scan, moving: Scan, start: Matrix, term: DataTerm, landmarks: Landmarks | None, *, thorough: bool
) -> Matrix:
    """From the whole body's alignment to a region's. A thorough search also starts a step away in each direction,
    since the body's alignment may leave a spine halfway between two vertebrae."""
    steps = np.array(region.grid.direction)[np.array(region.grid.shape) > 1] * _step_mm(region)
    found = []
    for step in (np.zeros(3), *steps, *-steps) if thorough else (np.zeros(3),):
        moved = start.copy()
        moved[:3, 3] += start[:3, :3] @ step
        found.append(align(region, moving, moved, term, (16, 32), landmarks=landmarks))
    best = max(found, key=lambda alignment: alignment.merit)
    return (best if best.merit > 1.1 * found[0].merit else found[0]).fixed_to_moving


def align(
    fixed: Scan,
    moving: Scan,
    start: Matrix,
    term: DataTerm,
    sides: Sequence[int],
    *,
    affine: bool = False,
    landmarks: Landmarks | None = None,
) -> Alignment:
    """Refine a linear transform from coarse to fine, on levels of so many voxels a side."""
    found = Alignment(start, 0, 0)
    for side, (pair, level) in zip(sides, linear_levels(fixed, moving, start, term, sides), strict=True):
        settled = 0.02 if side == sides[-1] else 0.1
        found = refine(
            pair, level, term, found.fixed_to_moving, affine=affine, landmarks=landmarks, settled_voxels=settled
        )
    return found


def _step_mm(scan: Scan) -> float:
    """About the reach of Gauss-Newton on the coarsest level."""
    return min(12.0, float(scan.grid.extent_mm.max()) / 16)


def _boxes_meet(fixed: Scan, moving: Scan) -> bool:
    """Whether a fair part of either scan lies within the other as they stand."""
    shares = [
        other.grid.contains(scan.grid.resized(np.minimum(scan.grid.shape, 8)).points()).mean()
        for scan, other in ((fixed, moving), (moving, fixed))
    ]
    return bool(max(shares) > 0.1)
