"""The contour criteria: overlap of two masks on one grid, and distances between their surfaces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from isowarp.geometry import Mask, Points
from isowarp.geometry.labels import mask_box

CONTOUR_CRITERIA = ("dice", "jaccard", "hausdorff", "hausdorff_95", "hausdorff_mean")


@dataclass(frozen=True, eq=False)
class Overlap:
    """Two masks compared. Distances join the centres of surface voxels, and are infinite if a mask is empty."""

    shared_voxels: int
    summed_voxels: int
    directed_mm: tuple[Points, Points]
    """From each surface voxel of the first mask to the second's surface, and the other way round."""

    @property
    def dice(self) -> float:
        return 2 * self.shared_voxels / max(self.summed_voxels, 1)

    @property
    def jaccard(self) -> float:
        return self.dice / (2 - self.dice)

    @property
    def hausdorff_mm(self) -> float:
        return max(float(distances.max()) for distances in self.directed_mm)

    @property
    def hausdorff_95_mm(self) -> float:
        """The larger of the two directions' 95th percentiles."""
        if np.isinf(self.hausdorff_mm):
            return np.inf
        return max(float(np.percentile(distances, 95)) for distances in self.directed_mm)

    @property
    def hausdorff_mean_mm(self) -> float:
        """The mean of the two directions' means, which TG-132 calls the mean distance to agreement."""
        return sum(float(distances.mean()) for distances in self.directed_mm) / 2

    def criteria(self) -> dict[str, float]:
        values = (self.dice, self.jaccard, self.hausdorff_mm, self.hausdorff_95_mm, self.hausdorff_mean_mm)
        return dict(zip(CONTOUR_CRITERIA, values, strict=True))


def dice(first: Mask, second: Mask) -> float:
    """Dice alone, which is far cheaper than the distances. Two empty masks give 0."""
    return 2 * int(np.count_nonzero(first & second)) / max(int(np.count_nonzero(first) + np.count_nonzero(second)), 1)


def overlap(first: Mask, second: Mask, spacing_mm: ArrayLike) -> Overlap:
    """Compare two boolean arrays of one shape, 2D or 3D, with one spacing for each axis."""
    summed = int(np.count_nonzero(first) + np.count_nonzero(second))
    if not (first.any() and second.any()):
        return Overlap(0, summed, (np.array([np.inf]), np.array([np.inf])))
    axes = [axis for axis, size in enumerate(first.shape) if size > 1]
    box = mask_box(first | second) if first.ndim == 3 else ()
    first, second = first[box], second[box]
    ours, theirs = _surface(first, axes), _surface(second, axes)
    directed = _distances_mm(ours, theirs, spacing_mm), _distances_mm(theirs, ours, spacing_mm)
    return Overlap(int(np.count_nonzero(first & second)), summed, directed)


def pooled(overlaps: Sequence[Overlap]) -> Overlap:
    """Several structures as one, with each voxel still compared only with its own structure."""
    there, back = (np.concatenate([one.directed_mm[side] for one in overlaps]) for side in (0, 1))
    return Overlap(sum(o.shared_voxels for o in overlaps), sum(o.summed_voxels for o in overlaps), (there, back))


def _surface(mask: Mask, axes: Sequence[int]) -> Mask:
    """Voxels with a face on the outside."""
    padded, inner = np.pad(mask, 1), mask.copy()
    for axis in axes:
        for side in (slice(None, -2), slice(2, None)):
            inner &= padded[tuple(side if a == axis else slice(1, -1) for a in range(mask.ndim))]
    return mask & ~inner if axes else mask


def _distances_mm(source: Mask, target: Mask, spacing_mm: ArrayLike) -> Points:
    def points_mm(mask: Mask) -> Points:
        indices = np.array(np.unravel_index(np.flatnonzero(mask), mask.shape), np.float64).T
        return indices * np.asarray(spacing_mm, np.float64)

    tree = KDTree(points_mm(target), balanced_tree=False, compact_nodes=False)
    return np.append(np.zeros(np.count_nonzero(source & target)), tree.query(points_mm(source & ~target))[0])
