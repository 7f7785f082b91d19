"""What a registration's error means for a dose."""

from typing import Literal

import numpy as np

from isowarp.dose.accumulation import warp_dose
from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Mask, Transform, Voxels, frames_differ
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
    known, values, product = dose.known, dose.image.voxels, np.empty(dose.grid.shape, np.float32)
    between_slices_mm, *within_mm = dose.grid.spacing
    for index, plane in enumerate(values):  # one slice stays in the processor's cache
        near = slice(max(index - 1, 0), index + 2)
        squared = (_slopes(values[near], known[near])[index - near.start] / between_slices_mm) ** 2
        squared += (_slopes(plane, known[index]) / within_mm[0]) ** 2
        squared += (_slopes(plane.T, known[index].T).T / within_mm[1]) ** 2
        product[index] = error.voxels[index] * np.sqrt(squared)
    return Image(product, dose.grid, scanned=known & np.isfinite(bound.voxels))


def _slopes(values: Voxels, known: Mask) -> Voxels:
    """Along the first axis, per voxel: the mean of the steps to a voxel's known neighbours."""
    linked = known[1:] & known[:-1]
    steps = (values[1:] - values[:-1]) * linked
    total, count = np.zeros_like(values), np.zeros_like(values, np.uint8)
    for side in (slice(1, None), slice(-1)):
        total[side] += steps
        count[side] += linked
    return np.asarray(total / np.maximum(count, 1))
