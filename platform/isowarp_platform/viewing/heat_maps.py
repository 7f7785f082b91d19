"""Maps drawn in colour over the images, and the places where they are worst."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from isowarp.geometry import Grid, Image, Mask, Voxels

PLACE_SIZE_MM = 15.0
PLACE_SEPARATION_MM = 40.0
PLACE_COUNT = 3


@dataclass(frozen=True, eq=False)
class HeatMap:
    """A map on the fixed grid. It is shown only inside `region`, and `limits` are the ends of its colour bar."""

    name: str
    label: str
    image: Image
    region: Mask
    limits: tuple[float, float]
    worst: Literal["low", "high", "both"]
    """Which end of the colour bar needs attention. With "both", the middle of the bar is the neutral value."""
    unit: str = ""
    note: str = ""
    unverified: Mask | None = None
    """Where it should have a value but nothing vouches for one. It is stored as infinity, and hatched."""
    places_mm: Sequence[Sequence[float]] | None = None
    """Its worst places, if they are known already."""
    tolerance: float | None = None
    """Marked on the colour bar."""

    def concern(self, values: Voxels) -> Voxels:
        """0 at the harmless value of the colour bar, and 1 at its worst."""
        low, high = self.limits
        position = (values - low) / (high - low)
        concern = {"low": 1 - position, "high": position, "both": np.abs(2 * position - 1)}[self.worst]
        return np.asarray(np.maximum(concern, 0), dtype=np.float32)


def ssim_map(ssim: Image, region: Mask) -> HeatMap:
    note = "Low where the images differ. It is no evidence between different contrasts, such as CT and MR."
    return HeatMap("ssim", "Similarity (SSIM)", ssim, region, (0.0, 1.0), "low", note=note)


def jacobian_map(jacobian: Image, region: Mask) -> HeatMap:
    note = "Volume in the moving image for each unit of volume in the fixed image. Zero or less is folding."
    return HeatMap("jacobian", "Volume change (Jacobian)", jacobian, region, (0.0, 2.0), "both", note=note)


def worst_places(heat_map: HeatMap, grid: Grid) -> list[list[float]]:
    """LPS centres of the worst patches, worst first. Patches, since a single bad voxel is usually noise."""
    if heat_map.places_mm is not None:
        return [list(place) for place in heat_map.places_mm]
    steps = np.maximum(1, np.floor(PLACE_SIZE_MM / 5 / np.array(grid.spacing))).astype(int)
    sparse = tuple(slice(None, None, step) for step in steps)
    spacing_mm = steps * np.array(grid.spacing)
    region = heat_map.region[sparse]
    if heat_map.unverified is not None:
        region = region & ~heat_map.unverified[sparse]
    concern = np.where(region, heat_map.concern(heat_map.image.voxels[sparse]), 0)
    patches = ndimage.gaussian_filter(concern, PLACE_SIZE_MM / 2 / spacing_mm, truncate=2.5) * region
    reach = np.ceil(PLACE_SEPARATION_MM / spacing_mm).astype(int)
    peaks = (patches == ndimage.maximum_filter(patches, size=tuple(2 * reach + 1))) & (patches > 1e-3)
    worst_first = np.argwhere(peaks)[np.argsort(-patches[peaks], kind="stable")]
    return [point.tolist() for point in grid.to_patient(worst_first[:PLACE_COUNT] * steps)]
