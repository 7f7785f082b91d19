"""What is worked out once for each CT: its attenuation at three scales, and points on the surface of its bones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from isowarp.errors import InputError
from isowarp.geometry import AIR_HU, Grid, Image, Mask, Points, Voxels
from isowarp.geometry.labels import mask_box
from isowarp.geometry.projection import Camera, unit
from isowarp.kernels.filtering import smooth
from isowarp.kernels.layers import Layer
from isowarp.qa.assessment import body_mask
from isowarp.registration.inputs import mask_on
from isowarp.xray.attenuation import Attenuation, Style, relative_attenuation
from isowarp.xray.rendering import samples_for

SIDES = (48, 96, 192)
"""The pixels across the images of the three levels."""
ROUGH_SAMPLES = 0.6
"""Per voxel along a ray, for DRRs that are not differentiated."""
_CAPACITIES = (2**18, 2**20, 2**22)
_SURFACE_POINTS = 8192
_FEWEST_POINTS = 100


@dataclass(frozen=True, eq=False)
class Level:
    volume: Attenuation
    grid: Grid

    @property
    def voxel_mm(self) -> float:
        return float(np.cbrt(self.grid.voxel_volume_mm3))

    def samples(self, camera: Camera, per_voxel: float = 1.0) -> np.int32:
        return np.int32(samples_for(self.grid, camera, per_voxel))


@dataclass(frozen=True, eq=False)
class Surface:
    """Points on the bones' surface, in random order, with the unit gradient of attenuation there."""

    points_mm: Points
    normals: Points

    def contour(self, camera: Camera, among: Mask, count: int) -> "Surface":
        """The `count` points of `among` that the camera's rays graze most closely; these draw the edges it sees."""
        across = np.abs(np.einsum("ij,ij->i", unit(self.points_mm - camera.source_mm), self.normals))
        chosen = np.resize(np.argsort(across + ~among)[:count], count)
        return Surface(self.points_mm[chosen], self.normals[chosen])


@dataclass(frozen=True, eq=False)
class Model:
    """A CT, ready to be located in any number of X-rays."""

    ct: Image
    style: Style
    levels: tuple[Level, ...]
    """From coarse to fine."""
    bone: Level
    coarse_bone: Level
    surface: Surface
    notes: tuple[str, ...]

    def level_for(self, side: int) -> Level:
        """The coarsest level that is fine enough for images of this many pixels across, or else the finest."""
        return self.levels[min(int(np.searchsorted(SIDES, side)), len(SIDES) - 1)]


def prepare_ct(ct: Image, style: Style = "full", mask: Image | None = None) -> Model:
    """The couch and whatever else lies outside the body is left out. With a `mask`, only the bone inside it is kept."""
    if ct.modality not in ("", "CT", "CBCT"):
        raise InputError(f"X-rays can be matched only to a CT or a CBCT, and this image is {ct.modality}.")
    if ct.grid.is_planar:
        raise InputError("The CT has only one slice, and a volume is needed.")
    hounsfield, notes = _as_hounsfield(ct)
    kept = _body(hounsfield, ct.grid) if mask is None else _region(mask, ct.grid)
    style = style if mask is None else "bone"
    within = _box_of(ct.grid, kept.grid.cropped(mask_box(kept.values > 0, 1)))
    box = ct.grid.cropped(within)
    coarse, middle, fine = (_level_grid(box, *sizes) for sizes in zip(SIDES, _CAPACITIES, strict=True))
    values: Any = Layer.placed(hounsfield, ct.grid, within).on(fine).array
    share = Layer.placed(kept.values, kept.grid).on(fine).array
    drawn = Layer(relative_attenuation(values, style) * share, fine)
    halved = drawn.on(middle)
    bone = Layer(relative_attenuation(values, "bone") * share, fine).on(middle)

    def level(layer: Layer, scale: int) -> Level:
        return Level(Attenuation.of(layer.array, layer.grid, _CAPACITIES[scale]), layer.grid)

    levels = (level(halved.on(coarse), 0), level(halved, 1), level(drawn, 2))
    return Model(ct, style, levels, level(bone, 1), level(bone.on(coarse), 0), _surface(bone), notes)


def _as_hounsfield(ct: Image) -> tuple[Voxels, tuple[str, ...]]:
    some = ct.voxels[::2, ::4, ::4]
    if ct.modality or some.min() < 0 or not some.any():
        return ct.voxels, ()
    scale = np.float32(2500 / np.percentile(some[some > 0], 99))
    note = "The CT has no negative values, so they were taken as proportional to attenuation and not as HU."
    return ct.voxels * scale + np.float32(AIR_HU), (note,)


def _body(hounsfield: Voxels, grid: Grid) -> Layer:
    """One within the body and a little beyond it, so that the skin keeps its place."""
    strides = np.maximum(np.minimum(4, grid.extent_mm / 48) // grid.spacing, 1).astype(int)
    some = hounsfield[:: strides[0], :: strides[1], :: strides[2]]
    thinned = Grid(some.shape, strides * grid.spacing, grid.origin, grid.direction)
    body = body_mask(Image(some, thinned, "CBCT")) if some.max() > some.min() else np.zeros(some.shape, bool)
    if not body.any():
        raise InputError("The CT shows no body.")
    return Layer(ndimage.maximum_filter(body, 3).astype(np.float32), thinned)


def _region(mask: Image, grid: Grid) -> Layer:
    inside = mask_on(mask, grid, "mask")
    box = mask_box(inside, 2)
    return Layer(inside[box].astype(np.float32), grid.cropped(box))


def _box_of(grid: Grid, part: Grid) -> tuple[slice, ...]:
    corners = grid.to_index(part.corners)
    return tuple(slice(max(round(a), 0), round(b) + 1) for a, b in zip(corners.min(0), corners.max(0), strict=True))


def _level_grid(box: Grid, side: int, capacity: int) -> Grid:
    spacing_mm = 0.7 * box.extent_mm.max() / side
    while True:
        shape = np.clip(np.round(box.extent_mm / spacing_mm), np.minimum(box.shape, 4), box.shape)
        if np.prod(shape + 2) <= capacity:
            return box.resized(shape)
        spacing_mm *= 1.04


def _surface(bone: Layer) -> Surface:
    """Canny's edges in three dimensions: the strong gradients that are largest along their own direction."""
    spacing = np.array(bone.grid.spacing)
    slopes = np.array(np.gradient(smooth(bone.values, [0.7] * 3), *spacing.astype(np.float32)))
    strength = np.sqrt(np.einsum("cijk,cijk->ijk", slopes, slopes))
    strong = np.flatnonzero(strength > 0.07 / spacing.min())
    random = np.random.default_rng(0)
    at = np.array(np.unravel_index(random.permutation(strong)[: 4 * _SURFACE_POINTS], strength.shape))
    own = strength[tuple(at)]
    normals = slopes[:, at[0], at[1], at[2]] / own
    step = normals * spacing.min() / spacing[:, None]
    beside = [ndimage.map_coordinates(strength, at + sign * step, order=1, mode="nearest") for sign in (1, -1)]
    peaks = np.flatnonzero(own >= np.maximum(*beside))[:_SURFACE_POINTS]
    if len(peaks) < _FEWEST_POINTS:
        raise InputError("The CT shows too little bone to be matched to an X-ray.")
    return Surface(bone.grid.to_patient(at.T[peaks]), normals.T[peaks] @ np.array(bone.grid.direction))
