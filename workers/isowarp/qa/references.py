"""Scoring a transform against what people marked in both images: landmark pairs and structures."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from isowarp.geometry import DisplacementField, Image, Landmarks, Mask, Points, Transform
from isowarp.geometry.labels import mask_box
from isowarp.measurement import Measurement
from isowarp.qa.overlap import Overlap, overlap
from isowarp.registration.transforms import map_points, resample
from isowarp.settings.criteria import CRITERIA


def landmark_errors_mm(transform: Transform, landmarks: Landmarks) -> Points:
    """How far each mapped fixed point lies from its moving partner; NaN outside a field."""
    return np.asarray(np.linalg.norm(map_points(transform, landmarks.fixed_mm) - landmarks.moving_mm, axis=1))


def landmark_measurements(
    errors_mm: Points, among: NDArray[np.bool_] | None = None, structure: str = ""
) -> list[Measurement]:
    """For all the landmarks, or for those `among` them that lie in a structure."""
    among = np.ones(len(errors_mm), bool) if among is None else among
    mean, largest = CRITERIA["landmark_mean"], CRITERIA["landmark_max"]
    if not among.any():
        return []
    if (lost := np.flatnonzero(among & np.isnan(errors_mm))).size:
        note = f"Landmark {lost[0] + 1} lies outside the registered image."
        return [mean.failed(note, structure), largest.failed(note, structure)]
    return [mean.measured(errors_mm[among].mean(), structure), largest.measured(errors_mm[among].max(), structure)]


def overlap_measurements(compared: Overlap, structure: str = "") -> list[Measurement]:
    note = "No part of the moving structure lands in the fixed image."
    return [
        CRITERIA[name].measured(value, structure) if np.isfinite(value) else CRITERIA[name].failed(note, structure)
        for name, value in compared.criteria().items()
    ]


@dataclass(frozen=True, eq=False)
class OutlineScorer:
    """Compares structures through one field. Only the part of the grid that a structure can reach is resampled."""

    field: DisplacementField

    def compare(self, fixed_mask: Mask, moving_mask: Image) -> Overlap:
        grid = self.field.grid
        box = mask_box(fixed_mask)
        if (drawn := moving_mask.voxels != 0).any():
            corners = moving_mask.grid.cropped(mask_box(drawn)).corners
            reach = grid.to_index((corners[:, None] - self._extremes_mm).reshape(-1, 3))
            box = tuple(
                slice(max(min(own.start, int(low)), 0), max(own.stop, int(high) + 2))
                for own, low, high in zip(box, reach.min(0), reach.max(0), strict=True)
            )
        part = DisplacementField(self.field.displacement_mm[box], grid.cropped(box))
        theirs = resample(moving_mask, part.grid, part, labels=True).voxels != 0
        return overlap(fixed_mask[box], theirs, grid.spacing)

    @cached_property
    def _extremes_mm(self) -> Points:
        """The corners of the box that holds every displacement."""
        rows = self.field.displacement_mm.reshape(-1, 3 * self.field.grid.shape[2])
        ends = [extreme.reduce(extreme.reduce(rows).reshape(-1, 3)) for extreme in (np.fmin, np.fmax)]
        return np.array(list(product(*zip(*ends, strict=True))), np.float64)
