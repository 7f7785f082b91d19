"""What a registration's error means for a dose."""

from typing import Literal

import numpy as np

from isowarp.dose.accumulation import warp_dose
from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Transform, frames_differ
from isowarp.geometry.dose import Dose

DoseOn = Literal["moving", "fixed"]


def dose_on_fixed(dose: Dose, owner: DoseOn | None, fixed: Grid, moving: Grid, fixed_to_moving: Transform) -> Dose:
    """The dose on the fixed grid. By default it is the moving image's, unless only the fixed one shares its frame."""
    frame = dose.grid.frame_of_reference
    owner = owner or ("fixed" if frame and frame == fixed.frame_of_reference != moving.frame_of_reference else "moving")
    if frames_differ(frame, (fixed if owner == "fixed" else moving).frame_of_reference):
        raise InputError(f"The dose lies in another frame of reference than the {owner} image.")
    warped = warp_dose(dose, fixed, fixed_to_moving if owner == "moving" else None)
    if not warped.known.any():
        raise InputError("The dose lies wholly outside the fixed image.")
    return warped


def error_times_gradient(error: Image, bound: Image, dose: Dose) -> Image:
    """In Gy, for maps and a dose on one grid. The step from a known dose to an unknown one is no gradient."""
    known, values = dose.known, dose.image.voxels
    squared = np.zeros(values.shape, np.float32)
    for axis, spacing_mm in enumerate(dose.grid.spacing):
        along, linked = np.moveaxis(values, axis, 0), np.moveaxis(known, axis, 0)
        linked = linked[1:] & linked[:-1]
        steps = (along[1:] - along[:-1]) * linked
        total, count = np.zeros_like(along), np.zeros_like(along, np.uint8)
        for side in (slice(1, None), slice(-1)):
            total[side] += steps
            count[side] += linked
        squared += np.moveaxis(total / np.maximum(count, 1) / np.float32(spacing_mm), 0, axis) ** 2
    return Image(error.voxels * np.sqrt(squared), dose.grid, scanned=known & np.isfinite(bound.voxels))
