"""Where the second opinions start. They must not share the engine's blindness to a patient who lies the other way."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Matrix, Transform, apply_matrix
from isowarp.geometry.poses import about, nearest_rigid
from isowarp.registration import anatomy
from isowarp.registration.alignment import CLEAR_STRENGTH, Start, find_start
from isowarp.registration.engine import data_terms
from isowarp.registration.inputs import parallel_to
from isowarp.registration.pyramid import NO_OVERLAP
from isowarp.registration.scan import Scan, prepare
from isowarp.registration.similarity import Kind
from isowarp.registration.transforms import map_points

CLEAR_GAIN = 1.3
"""The best of a dozen wrong orientations beats one wrong orientation by chance, so a turn must win by this factor."""
UNBEATABLE_STRENGTH = 2.5
"""Not even a perfect match would win against this."""
_COARSE_VOXELS_ACROSS = 48

_TURNS_DEGREES = (
    *(degrees * axis for axis in np.eye(3) for degrees in (180, 90, -90)),
    *(180 * np.array([1, side, 0]) / np.sqrt(2) for side in (1, -1)),
)
"""Rotation vectors that join head or feet first, supine, prone and decubitus, and that swap two axes."""


@dataclass(frozen=True, eq=False)
class Placement:
    """Both scans, with the moving one turned to lie as the fixed one does."""

    fixed: Scan
    moving: Scan
    start: Start
    turned_to_moving: Matrix
    """The identity, unless the images matched clearly only after a turn."""

    @property
    def turned(self) -> bool:
        return not np.array_equal(self.turned_to_moving, np.eye(4))


def place(fixed: Image, moving: Image, hint: Transform | None, *, enough: float = CLEAR_STRENGTH) -> Placement:
    """Align as the engine does. Unless that match is strong `enough`, try other orientations, and `hint`'s own."""
    ours, kinds = prepare(fixed, "fixed"), data_terms(fixed, moving)
    theirs = prepare(parallel_to(moving, fixed.grid), "moving")
    best = None
    with suppress(InputError):
        best = Placement(ours, theirs, find_start(ours, theirs, kinds, None), np.eye(4))
    if best and best.start.strength >= enough:
        return best

    needed = max(CLEAR_STRENGTH, CLEAR_GAIN * best.start.strength if best else 0)
    coarse_ours, coarse_moving = ours.on(_coarse(ours.grid)), _as_image(theirs, moving)
    turns = [*_turns(fixed.grid, moving.grid), *(_rigid_part(hint, ours) if hint else ())]
    strengths = [_strength(coarse_ours, coarse_moving, turn, kinds[:1]) for turn in turns]
    if max(strengths) >= needed:
        turn = turns[int(np.argmax(strengths))]
        turned = _turned(moving, turn, ours.grid)
        # Small copies flatter a noisy pair, so the scans themselves must bear the turn out.
        with suppress(InputError):
            if (start := find_start(ours, turned, kinds, None)).strength >= needed:
                return Placement(ours, turned, start, turn)
    if best is None:
        raise InputError(NO_OVERLAP)
    return best


def _coarse(grid: Grid) -> Grid:
    return anatomy.coarsened(grid, float(grid.extent_mm.max()) / _COARSE_VOXELS_ACROSS)


def _as_image(scan: Scan, original: Image) -> Image:
    """A small copy of a prepared scan, in its own units again, which is quick to turn and prepare."""
    small = scan.on(_coarse(scan.grid))
    (values, weight), (low, high) = small.values_and_weight(), anatomy.value_range(original)
    return Image(low + (high - low) * values, small.grid, original.modality, weight > 0)


def _turned(moving: Image, turned_to_moving: Matrix, like: Grid) -> Scan:
    grid, back = moving.grid, np.linalg.inv(turned_to_moving)
    turned = Grid(grid.shape, grid.spacing, apply_matrix(back, grid.origin), grid.direction @ back[:3, :3].T)
    return prepare(parallel_to(replace(moving, grid=turned), like), "moving")


def _strength(fixed: Scan, moving: Image, turn: Matrix, kinds: Sequence[Kind]) -> float:
    try:
        return find_start(fixed, _turned(moving, turn, fixed.grid), kinds, None).strength
    except InputError:  # the turn leaves the anatomy apart, or takes a slice out of its plane
        return 0.0


def _turns(fixed: Grid, moving: Grid) -> list[Matrix]:
    rotations = Rotation.from_rotvec(np.array(_TURNS_DEGREES), degrees=True).as_matrix()
    return [about(fixed.centre, rotation, moving.centre - fixed.centre) for rotation in rotations]


def _rigid_part(transform: Transform, fixed: Scan) -> list[Matrix]:
    """The rigid transform nearest to another over the body; none if it is undefined nearly everywhere."""
    body = fixed.focus.grid.to_patient(np.argwhere(fixed.focus.values > 0.5))
    points = body[np.random.default_rng(0).integers(len(body), size=500)]
    landed = map_points(transform, points)
    known = np.isfinite(landed).all(1)
    return [nearest_rigid(points[known], landed[known])] if known.sum() >= 10 else []
