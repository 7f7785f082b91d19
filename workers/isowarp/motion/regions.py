"""The structures that a tracker carries along, as drawn on the reference frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Points, Voxels
from isowarp.geometry.labels import present_labels
from isowarp.geometry.rasterising import occupancy
from isowarp.geometry.structures import Colour, Structure
from isowarp.geometry.tracing import trace
from isowarp.kernels.filtering import resize
from isowarp.motion.nodes import field_at, spacing_of, warped
from isowarp.registration.transforms import resample
from isowarp.settings.motion import MOST_STRUCTURES

Drawn = Image | Iterable[Structure]
"""A label map, or contours."""


@dataclass(frozen=True, eq=False)
class Region:
    name: str
    label: int
    filled: Voxels = field(repr=False)
    """The share of each voxel that it holds."""
    colour: Colour | None = None

    @cached_property
    def voxels(self) -> float:
        return float(self.filled.sum())


def regions_on(grid: Grid, drawn: Drawn | None) -> tuple[Region, ...]:
    """Those that the frames show. Contours are labelled by their number, or else by their order."""
    if drawn is None:
        return ()
    if isinstance(drawn, Image):
        voxels = _labels_on(grid, drawn)
        labels = np.unique(voxels[voxels != 0]).astype(int).tolist()
        _check_count(len(labels))
        regions = [Region(f"Label {label}", label, (voxels == label).astype(np.float32)) for label in labels]
    else:
        structures = [structure for structure in drawn if structure.has_volume]
        _check_count(len(structures))
        numbers = {structure.number for structure in structures if 0 < structure.number < 2**16}
        regions = []
        for order, structure in enumerate(structures, start=1):
            structure.check_frame(grid)
            label = structure.number if len(numbers) == len(structures) else order
            regions.append(Region(structure.name, label, occupancy(structure, grid), structure.colour))
    if not (shown := tuple(region for region in regions if (region.filled > 0.5).any())):
        raise InputError("None of the structures lies in the cine's frames.")
    return shown


def _check_count(count: int) -> None:
    if count > MOST_STRUCTURES:
        raise InputError(f"Up to {MOST_STRUCTURES} structures can be tracked, and there are {count}.")


def _labels_on(grid: Grid, labels: Image) -> Voxels:
    present_labels(labels.voxels, largest=2**16 - 1)
    # A 2D file cannot say where its slice lies.
    flat = labels.grid.shape == grid.shape and labels.grid.is_2d
    if labels.grid.matches(grid) or (flat and np.allclose(labels.grid.spacing[1:], grid.spacing[1:], rtol=1e-3)):
        return labels.voxels
    return resample(labels, grid, labels=True).voxels


def node_weights(filled: Voxels, nodes: Grid) -> Voxels:
    """Weights that average a field of nodes over a region."""
    weights = resize(filled, nodes.shape).ravel()
    return np.asarray(weights / max(weights.sum(), 1e-9), np.float32)


class Carrier:
    """Moves regions by a field of nodes: as outlines, or as a label map."""

    def __init__(self, regions: Sequence[Region], grid: Grid, nodes: Grid) -> None:
        self.regions, self._grid = tuple(regions), grid
        self._axes = np.array(grid.direction)
        loops = [trace(region.name, region.filled, grid).contours for region in regions]
        self._counts = [[len(loop) for loop in outline] for outline in loops]
        self._points = np.concatenate([np.empty((0, 3)), *(loop for outline in loops for loop in outline)])
        indices = nodes.to_index(self._points).T.astype(np.float32)
        self._indices = np.pad(indices, [(0, 0), (0, -len(self._points) % 512)])
        self._weights = np.reshape([node_weights(region.filled, nodes) for region in regions], (-1, nodes.size))
        self.centres_mm = self._weights @ nodes.points().reshape(-1, 3)

    def displacements_mm(self, field: Voxels) -> Points:
        """How far each region's centre has moved, in LPS."""
        return np.asarray(self._weights @ field.reshape(3, -1).T @ self._axes)

    def outlines(self, field: Voxels) -> list[tuple[Points, ...]]:
        if not self.regions:
            return []
        moved = self._points + np.asarray(field_at(field, self._indices)).T[: len(self._points)] @ self._axes
        loops = iter(np.split(moved, np.cumsum([count for counts in self._counts for count in counts])))
        return [tuple(next(loops) for _ in counts) for counts in self._counts]

    def shares(self, back: Voxels) -> list[Voxels]:
        """How much of each voxel each region fills, given the field from the frame back to the reference."""
        return [np.asarray(warped(region.filled, back, spacing_of(self._grid))) for region in self.regions]

    def label_map(self, back: Voxels) -> NDArray[np.uint16]:
        """Where regions overlap, the smaller one shows."""
        labels = np.zeros(self._grid.shape, np.uint16)
        most = total = np.zeros(self._grid.shape, np.float32)
        for region, share in sorted(zip(self.regions, self.shares(back), strict=True), key=lambda p: -p[0].voxels):
            labels[share > np.minimum(most, 0.5)] = region.label
            most, total = np.maximum(most, share), total + share
        return np.where(total > 0.5, labels, 0).astype(np.uint16)


def carried_back(regions: Sequence[Region], field: Voxels, grid: Grid) -> tuple[Region, ...]:
    """Regions that were drawn on a frame with this field, on the reference frame."""
    return tuple(replace(r, filled=np.asarray(warped(r.filled, field, spacing_of(grid)))) for r in regions)
