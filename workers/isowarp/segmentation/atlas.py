"""A contoured scan, prepared once for any number of registrations."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Points
from isowarp.geometry.labels import mask_box
from isowarp.geometry.rasterising import grid_box
from isowarp.kernels.layers import Layer
from isowarp.registration import anatomy, inputs
from isowarp.registration.scan import Scan, prepare
from isowarp.segmentation.boxes import box_at, reaches_edge
from isowarp.settings.segmentation import MOST_STRUCTURES

SURROUNDINGS_MM = 40.0
"""How much of the scan around the structures is kept at full resolution."""
MOST_DETAIL_VOXELS = 12_000_000
OVERVIEW_VOXELS = 100_000


@dataclass(frozen=True, eq=False)
class Target:
    """A scan with its axes in the usual order, as registrations see it."""

    modality: str
    detail: Scan
    overview: Scan
    """The whole scan, coarsely, for finding where an atlas belongs."""
    key: str
    """A hash of all that decides a registration, under which one can be kept."""
    fingerprint: str
    """A hash of the voxels alone, which tells a scan from its copy under another name or origin."""


@dataclass(frozen=True, eq=False)
class Atlas:
    """A scan around its structures. Structure i is the value i + 1 in the label map `maps[map_of[i]]`.

    Structures that overlap, as a planning volume and an organ do, lie in different maps.
    """

    scan: Target
    structures: tuple[str, ...]
    maps: NDArray[np.uint16] = field(repr=False)
    map_of: tuple[int, ...]
    grid: Grid
    """The maps' grid: the part of the image's own that holds the structures."""
    centres_mm: Points = field(repr=False)
    """The middle of each structure's bounding box."""
    cut: tuple[str, ...]
    """The structures that reach the edge of the scan."""


def prepare_target(image: Image, role: str = "target") -> Target:
    if min(image.grid.shape) < 4:
        raise InputError(f"The {role} image has shape {image.grid.shape}; atlases need at least 4 slices each way.")
    axial = Grid((2, 2, 2), np.full(3, max(image.grid.spacing)))
    turned = inputs.parallel_to(image, axial)
    scan = prepare(turned, role)
    overview = scan.on(within(scan.grid, OVERVIEW_VOXELS))
    fingerprint = _hash(turned.voxels)
    key = _hash(fingerprint, image.modality, scan.scanned.values, scan.grid.index_to_patient)
    return Target(image.modality, scan, overview, key, fingerprint)


def make_atlas(image: Image, masks: Mapping[str, Image]) -> Atlas:
    """Each mask is not zero inside its structure, and lies on the image's grid or on a part of it."""
    masks = {name: mask for name, mask in masks.items() if mask.voxels.any()}
    if not masks:
        raise InputError("The atlas has no structure that lies within its image.")
    if len(masks) > MOST_STRUCTURES:
        raise InputError(f"An atlas holds at most {MOST_STRUCTURES:,} structures.")
    maps, map_of, grid = _packed(masks, image.grid)
    whole = prepare_target(image, "atlas")
    kept = part_around(whole.detail.grid, grid.corners, SURROUNDINGS_MM)
    if kept is None or part_around(kept, grid.corners, 0) is None:
        raise InputError("The atlas's structures lie where its image is blank.")
    detail = whole.detail.on(within(kept, MOST_DETAIL_VOXELS))
    coarse = whole.overview
    overview = replace(coarse, focus=Layer(coarse.focus.values * _nearness(coarse.grid, grid.corners), coarse.grid))
    key = _hash(whole.key, grid.index_to_patient, maps.max(0) > 0)
    centres = [mask.grid.cropped(mask_box(mask.voxels != 0)).centre for mask in masks.values()]
    around = replace(whole, detail=detail, overview=overview, key=key)
    view = anatomy.field_of_view(image)
    cut = (name for name, mask in masks.items() if reaches_edge(mask.voxels != 0, start_in(image.grid, mask), view))
    return Atlas(around, tuple(masks), maps, map_of, grid, np.array(centres), tuple(cut))


def start_in(grid: Grid, part: Image) -> NDArray[np.int_]:
    """The grid's index of the first voxel of an image that lies on a part of it."""
    return np.asarray(np.round(grid.to_index(part.grid.origin)), int)


def part_around(grid: Grid, points: Points, margin_mm: float) -> Grid | None:
    """The part of a grid around some points, or None if they miss it."""
    box = grid_box(grid, grid.to_index(points), margin_mm / np.array(grid.spacing))
    return None if box is None else grid.cropped(box)


def _packed(masks: Mapping[str, Image], grid: Grid) -> tuple[NDArray[np.uint16], tuple[int, ...], Grid]:
    """The structures in as few label maps as a first fit gives, cropped to all of them and one voxel more."""
    placed = []
    for name, mask in masks.items():
        start = start_in(grid, mask)
        if (start < 0).any() or not grid.cropped(box_at(start, mask.grid.shape)).matches(mask.grid):
            raise InputError(f"The structure “{name}” does not lie on its image's grid.")
        tight = mask_box(mask.voxels != 0)
        placed.append((start + [part.start for part in tight], mask.voxels[tight] != 0))
    low = np.min([start for start, _ in placed], axis=0) - 1
    shape = np.max([start + inside.shape for start, inside in placed], axis=0) + 1 - low
    maps: list[NDArray[np.uint16]] = []
    map_of = []
    for value, (start, inside) in enumerate(placed, start=1):
        box = box_at(start - low, inside.shape)
        index = next((i for i, labels in enumerate(maps) if not labels[box][inside].any()), len(maps))
        if index == len(maps):
            maps.append(np.zeros(shape, np.uint16))
        maps[index][box][inside] = value
        map_of.append(index)
    return np.stack(maps), tuple(map_of), Grid(shape, grid.spacing, grid.to_patient(low), grid.direction)


def within(grid: Grid, most_voxels: int) -> Grid:
    """The grid itself, or the same volume in fewer voxels, coarsened along its finest axes first."""
    coarse, spacing_mm = grid, min(grid.spacing)
    while coarse.size > most_voxels:
        spacing_mm *= 1.1
        coarse = anatomy.coarsened(grid, spacing_mm)
    return coarse


def _nearness(grid: Grid, corners: Points) -> NDArray[np.float32]:
    """1 among the structures, falling to a tenth far away: what lies near them says most about where they are."""
    indices = grid.to_index(corners)
    gaps = [
        np.maximum(np.maximum(low - np.arange(size), np.arange(size) - high), 0) * mm
        for low, high, size, mm in zip(indices.min(0), indices.max(0), grid.shape, grid.spacing, strict=True)
    ]
    squares = gaps[0][:, None, None] ** 2 + gaps[1][:, None] ** 2 + gaps[2] ** 2
    return np.asarray(0.1 + 0.9 * np.exp(-0.5 * squares / (SURROUNDINGS_MM / 2) ** 2), np.float32)


def _hash(*parts: NDArray[np.generic] | str) -> str:
    digest = hashlib.sha256()
    for array in map(np.asarray, parts):
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
