"""From the structures' scores on a panel's grid to masks and one label map on the image's own."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from isowarp.geometry import Box, Grid, Image, Mask, Voxels
from isowarp.geometry.rasterising import grid_box
from isowarp.registration.transforms import resample
from isowarp.segmentation.boxes import box_at, inner, moved_to, shape_of, union


@dataclass(frozen=True, eq=False)
class Region:
    """Values in a box of the image's grid. A structure's are above one half inside it."""

    box: Box
    values: Voxels

    @property
    def mask(self) -> Mask:
        return self.values > 0.5

    def overlaps(self, other: "Region") -> bool:
        return bool((moved_to(other.mask, other.box, self.box) & self.mask).any())


def carried(values: Voxels, source: Grid, grid: Grid) -> Region | None:
    """Values on the part of another grid that they cover. Most often that is the same voxels, and needs no work."""
    start = np.round(grid.to_index(source.origin)).astype(int)
    if (start >= 0).all() and (start < grid.shape).all():
        same = box_at(start, source.shape)
        if grid.cropped(same).matches(source):
            return Region(same, values)
    box = grid_box(grid, grid.to_index(source.corners), 0)
    return (box and Region(box, resample(Image(values, source, "SEG"), grid.cropped(box)).voxels)) or None


def decided(scores: Mapping[str, Region], *, exclusive: bool) -> dict[str, Region]:
    """The structures that are left. If they may not overlap, each voxel goes to the highest score, or to nothing."""
    if exclusive and len(scores) > 1:
        whole = union(region.box for region in scores.values())
        total, first, second = np.zeros((3, *shape_of(whole)), np.float32)
        for region in scores.values():
            box = inner(region.box, whole)
            total[box] += region.values
            second[box] = np.maximum(second[box], np.minimum(first[box], region.values))
            first[box] = np.maximum(first[box], region.values)
        taken = np.zeros(total.shape, bool)

        def against_rivals(region: Region) -> Region:
            box = inner(region.box, whole)
            rival = np.maximum(np.where(region.values < first[box], first[box], second[box]), 1 - total[box])
            margin = region.values - rival
            # A tie between two structures goes to the first, and does not leave a hole.
            wins = (margin >= 0) & (region.values > 1 - total[box]) & ~taken[box]
            taken[box] |= wins
            return Region(region.box, 0.5 + np.where(wins, np.maximum(margin, 1e-3), np.minimum(margin, 0)) / 2)

        scores = {name: against_rivals(region) for name, region in scores.items()}
    return {name: region for name, region in scores.items() if region.mask.any()}


def label_map(regions: Mapping[str, Region], labels: Mapping[str, int], grid: Grid) -> Image:
    """Where structures overlap, the smaller one shows."""
    voxels = np.zeros(grid.shape, np.float32)
    for name in sorted(regions, key=lambda name: -np.count_nonzero(regions[name].mask)):
        voxels[regions[name].box][regions[name].mask] = labels[name]
    return Image(voxels, grid)
