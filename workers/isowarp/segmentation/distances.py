"""Signed distance maps in mm, their weighted mean and their spread."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import ndimage

from isowarp.geometry import Mask, Voxels
from isowarp.geometry.labels import mask_box

NO_SURFACE_MM = 20.0
"""Stands in for the distance where a mask is empty or fills its array."""


def signed_distance_mm(mask: Mask, spacing_mm: Sequence[float]) -> Voxels:
    """From each voxel's centre to the mask's surface, negative inside. The array's own edge is no surface."""
    if not mask.any() or mask.all():
        return np.full(mask.shape, -NO_SURFACE_MM if mask.any() else NO_SURFACE_MM, np.float32)
    distance, box = _to_nearest(mask, spacing_mm), mask_box(mask, margin=1)
    distance[box] -= _to_nearest(~mask[box], spacing_mm)
    return distance


def _to_nearest(mask: Mask, spacing_mm: Sequence[float]) -> Voxels:
    """To the nearest face of the mask's nearest voxel. Centre to centre would add half a slice to every distance."""
    nearest = ndimage.distance_transform_edt(~mask, spacing_mm, return_distances=False, return_indices=True)
    squares = np.zeros(mask.shape, np.float32)
    for axis, (found, mm) in enumerate(zip(nearest, spacing_mm, strict=True)):
        own = np.arange(mask.shape[axis], dtype=np.int32).reshape(-1, *[1] * (2 - axis))
        squares += (np.maximum(np.abs(found - own).astype(np.float32) - 0.5, 0) * mm) ** 2
    return np.asarray(np.sqrt(squares))


def mean_and_spread(maps: Iterable[Voxels], weights: Iterable[float]) -> tuple[Voxels, Voxels]:
    """d = Σ wᵢ dᵢ and √Σ wᵢ (dᵢ − d)², for weights that sum to one. Only one map is held at a time."""
    mean = squares = np.zeros((), np.float32)
    for distance, weight in zip(maps, weights, strict=True):
        weighted = np.float32(weight) * distance
        mean, squares = mean + weighted, squares + weighted * distance
    return mean, np.sqrt(np.maximum(squares - mean**2, 0))
