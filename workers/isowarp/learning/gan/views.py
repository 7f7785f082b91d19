"""A pair of scans as the networks see it: each stretched to the model's shape, on a few levels."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from isowarp.geometry import Grid, Matrix, Shape, Voxels
from isowarp.kernels.device import compiled
from isowarp.kernels.filtering import resize
from isowarp.learning.gan.design import Design
from isowarp.registration.axes import Turn
from isowarp.registration.problem import MARGIN_MM
from isowarp.registration.pyramid import Level, shared_box
from isowarp.registration.scan import Scan, values_and_weight
from isowarp.registration.similarity import DataTerm, channels


class View(NamedTuple):
    layers: Voxels
    """A scan's signal, where it was scanned, and its focus."""
    grid: Grid

    @classmethod
    def of(cls, scan: Scan, box: Grid, shape: Shape, turn: Turn) -> "View":
        """The box in a shape that holds once the scan's axes are turned to the model's."""
        seen = scan.on(box.resized(np.take(shape, turn.back.order)))
        layers = np.stack([seen.signal.values, seen.scanned.values, seen.focus.values])
        return cls(np.ascontiguousarray(turn.values(layers)), turn.grid(seen.grid))

    @classmethod
    def whole(cls, scan: Scan, shape: Shape, turn: Turn) -> "View":
        return cls.of(scan, own_box(scan), shape, turn)


def own_box(scan: Scan) -> Grid:
    return shared_box(scan, scan, np.eye(4), MARGIN_MM)


def between_centres(fixed: View, moving: View) -> Matrix:
    matrix = np.eye(4)
    matrix[:3, 3] = moving.grid.centre - fixed.grid.centre
    return matrix


def levels_of(design: Design, fixed: View, moving: View, fixed_to_moving: Matrix) -> list[Level]:
    """From coarse to fine."""
    shapes = tuple(design.shape_at(coarseness) for coarseness in design.coarsenesses)
    to_index = moving.grid.patient_to_index @ fixed_to_moving @ fixed.grid.index_to_patient
    scale_mm = np.exp(np.log(fixed.grid.spacing)[np.greater(design.shape, 1)].mean())
    placements = []
    for shape, coarseness in zip(shapes, design.coarsenesses, strict=True):
        ratio = np.divide(design.shape, shape)
        to_finest = np.diag([*ratio, 1])
        to_finest[:3, 3] = (ratio - 1) / 2
        spacings = [(*(ratio * view.grid.spacing), coarseness * scale_mm) for view in (fixed, moving)]
        placements.append([*(np.linalg.inv(to_finest) @ to_index @ to_finest), *spacings])
    return _levels(fixed.layers, moving.layers, np.array(placements, np.float32), term=design.term, shapes=shapes)


@compiled
def _levels(fixed: Any, moving: Any, placements: Any, *, term: DataTerm, shapes: tuple[Shape, ...]) -> list[Level]:
    levels, both = [], jnp.stack([fixed, moving], 1)
    for shape, placement in reversed(list(zip(shapes, placements, strict=True))):
        both = lax.optimization_barrier(resize(both, shape, cubic=True))
        values, weight = lax.optimization_barrier(values_and_weight(both[0], both[1]))
        spacings_mm, scale_mm = placement[4:, :3], placement[4, 3]
        ours, theirs = (channels(term, values[k], weight[k], spacings_mm[k], scale_mm) for k in (0, 1))
        levels.append(
            Level(ours, theirs, weight[0] * both[2, 0].clip(0, 1), weight[1], placement[:4], spacings_mm[0], scale_mm)
        )
    return levels[::-1]
