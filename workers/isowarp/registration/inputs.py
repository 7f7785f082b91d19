"""Checking what a registration is given, and bringing it onto parallel axes."""

from collections.abc import Sequence

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Landmarks, LinearTransform, Mask, Matrix
from isowarp.registration.axes import Turn
from isowarp.registration.memory import check_memory
from isowarp.registration.transforms import resample

MOST_STRUCTURES = 16
MOST_LANDMARKS = 1000
SMALLEST_REGION_MM = 15.0
PARALLEL_COSINE = np.cos(np.radians(12))
"""Axes closer than this count as parallel where neighbourhoods are compared; the transform itself is always exact."""


def check_pair(fixed: Image, moving: Image, *, different_patients: bool) -> None:
    if fixed.provenance and moving.provenance and not different_patients:  # noqa: SIM102
        if not fixed.provenance.same_patient(moving.provenance):
            raise InputError(
                "The images belong to two different patients; they are registered only as atlas or research work."
            )
    for role, image in (("fixed", fixed), ("moving", moving)):
        if sorted(image.grid.shape)[1] < 4:
            raise InputError(f"The {role} image is too small to register: it has shape {image.grid.shape}.")
    if fixed.grid.is_planar != moving.grid.is_planar:
        raise InputError("One image is a single slice and the other a volume; both must be 2D or both 3D.")
    smaller, larger = sorted(float(image.grid.extent_mm.max()) for image in (fixed, moving))
    if larger > 50 * smaller:
        raise InputError(
            f"One image spans {larger:.4g} mm and the other {smaller:.4g} mm; check their spacings' units."
        )


def check_guides(fixed: Image, moving: Image, structures: Sequence[object], landmarks: Landmarks | None) -> None:
    if len(structures) > MOST_STRUCTURES:
        raise InputError(f"At most {MOST_STRUCTURES} structures can guide a registration.")
    if landmarks is None:
        return
    if len(landmarks.fixed_mm) > MOST_LANDMARKS:
        raise InputError(f"At most {MOST_LANDMARKS} landmark pairs can guide a registration.")
    for role, image, points in (("fixed", fixed, landmarks.fixed_mm), ("moving", moving, landmarks.moving_mm)):
        if (outside := np.flatnonzero(~image.grid.contains(points))).size:
            raise InputError(
                f"Landmark {outside[0] + 1} lies outside the {role} image; points are in LPS mm, fixed before moving."
            )


def rigid_matrix(initial: LinearTransform, grid: Grid) -> Matrix:
    """A given alignment, with the rounding of a typed or stored rotation removed."""
    matrix = initial.fixed_to_moving.copy()
    left, scales, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(scales - 1).max() > 0.01 or np.linalg.det(matrix) < 0:
        raise InputError("The initial alignment scales, shears or mirrors the image; it must only turn and shift it.")
    matrix[:3, 3] += (matrix[:3, :3] - left @ right) @ grid.centre
    matrix[:3, :3] = left @ right
    return matrix


def mask_on(mask: Image, grid: Grid, name: str) -> Mask:
    """Where a mask is not zero, on an image's grid."""
    frames = {mask.grid.frame_of_reference, grid.frame_of_reference} - {""}
    if len(frames) > 1:
        raise InputError(f"The {name} lies in another frame of reference than its image.")
    inside = (mask if mask.grid.matches(grid) else resample(mask, grid, labels=True)).voxels != 0
    if not inside.any():
        raise InputError(f"The {name} is empty, or lies outside its image.")
    return np.asarray(inside)


def region_on(mask: Image, grid: Grid) -> Mask:
    """The mask on the fixed grid, if it holds enough anatomy to match. A speck matches almost anywhere."""
    region, axes = mask_on(mask, grid, "mask"), np.array(grid.shape) > 1
    side_mm = (np.count_nonzero(region) * np.prod(np.array(grid.spacing)[axes])) ** (1 / axes.sum())
    least_mm = min(SMALLEST_REGION_MM, grid.extent_mm.max() / 8)
    if side_mm < least_mm:
        raise InputError(
            f"The mask is too small to register on: it is about {side_mm:.0f} mm across, under {least_mm:.0f} mm."
        )
    return region


def parallel_to(image: Image, other: Grid) -> Image:
    """The same image with its axes ordered and pointing as another grid's do, resampled only if it is far from that."""
    grid = image.grid
    cosines = np.array(other.direction) @ np.transpose(grid.direction)
    turn = Turn.towards(other.direction, grid)
    along = cosines[(0, 1, 2), turn.order]
    if other.is_planar:
        normal = other.shape.index(1)
        lift_mm = np.sqrt(max(1 - along[normal] ** 2, 0)) * other.extent_mm.max() / 2
        if grid.shape[turn.order[normal]] != 1 or lift_mm > grid.spacing[turn.order[normal]] / 2:
            raise InputError("The two slices do not lie in parallel planes, so no 2D transform joins them.")
    if np.abs(along).min() < PARALLEL_COSINE:
        spacing = np.minimum(other.spacing, 1 / np.linalg.norm(cosines / grid.spacing, axis=1))
        spacing = np.maximum(spacing, min(grid.spacing))
        corners = grid.corners @ np.transpose(other.direction)
        shape = np.where(np.array(other.shape) == 1, 1, np.ceil(np.ptp(corners, axis=0) / spacing))
        origin = (corners.mean(0) - (shape - 1) / 2 * spacing) @ other.direction
        straight = Grid(shape, spacing, origin, other.direction, grid.frame_of_reference)
        check_memory(other, straight, channels=1)
        return resample(image, straight)
    if turn.is_none:
        return image
    scanned = None if image.scanned is None else turn.values(image.scanned)
    return Image(turn.values(image.voxels), turn.grid(grid), image.modality, scanned)
