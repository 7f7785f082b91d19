"""The places that a reviewer should look at first."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from isowarp.geometry import Mask
from isowarp.geometry.grid import Triple
from isowarp.geometry.labels import mask_box
from isowarp.kernels.filtering import smooth
from isowarp.qa.estimate import Estimate

MOST_PLACES = 10
_PITCH_MM = 2.5
_APART_MM = 20.0


@dataclass(frozen=True)
class Place:
    position_mm: Triple
    """In the fixed image, LPS."""
    error_mm: float
    bound_mm: float
    volume_cc: float
    """Of the connected tissue around it whose error is at least half as large."""
    least_mm: float = 0.0
    """What the error surely exceeds."""

    @property
    def position_text(self) -> str:
        return f"({', '.join(str(round(mm)) for mm in self.position_mm)})"


def worst_places(maps: Estimate, region: Mask, smallest_mm: float) -> tuple[Place, ...]:
    """Peaks of the error above `smallest_mm` in the verified part of a region.

    Places that are surely wrong come before those that are merely in doubt, even if the doubt is larger.
    """
    grid, region = maps.error.grid, region & np.isfinite(maps.bound.voxels)
    if not region.any():
        return ()
    box = mask_box(region)
    strides = np.maximum(np.rint(_PITCH_MM / np.array(grid.spacing)), 1).astype(int)
    if not region[box][:: strides[0], :: strides[1], :: strides[2]].any():
        strides[:] = 1
    lattice = tuple(slice(side.start, side.stop, stride) for side, stride in zip(box, strides.tolist(), strict=True))
    inside, pitch_mm = region[lattice], strides * grid.spacing
    error, bound, least = (image.voxels[lattice] for image in (maps.error, maps.bound, maps.least))
    score = smooth((least + 0.1 * error) * inside, 0.8 * _PITCH_MM / pitch_mm) * inside
    highest = ndimage.maximum_filter(score, 2 * np.rint(_APART_MM / 2 / pitch_mm).astype(int) + 1)
    peaks = np.argwhere((score == highest) & inside & (error > smallest_mm))

    places: list[Place] = []
    claimed = np.zeros(inside.shape, bool)
    for peak in map(tuple, peaks[np.argsort(-score[tuple(peaks.T)], kind="stable")]):
        if claimed[peak]:
            continue
        labels, _ = ndimage.label(inside & ~claimed & (error >= error[peak] / 2))
        extent = labels == labels[peak]
        # A lesser peak within that tissue is a place of its own only if it is about as sure.
        claimed |= extent & (score >= score[peak] / 2)
        x, y, z = grid.to_patient(strides * peak + [side.start for side in box]).tolist()
        volume_cc = float(extent.sum() * pitch_mm.prod() / 1000)
        places.append(Place((x, y, z), float(error[peak]), float(bound[peak]), volume_cc, float(least[peak])))
        if len(places) == MOST_PLACES:
            break
    return tuple(places)
