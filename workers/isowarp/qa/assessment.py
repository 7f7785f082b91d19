"""The measurements and maps that a reviewer sees for a registration, whichever system made it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Grid, Image, Landmarks, Mask, Points, Transform, Voxels
from isowarp.kernels.device import cores_for_jax
from isowarp.kernels.layers import Layer
from isowarp.measurement import Measurement
from isowarp.qa.consistency import endpoint_error_map, inverse_consistency_map
from isowarp.qa.jacobian import jacobian_and_curl
from isowarp.qa.overlap import pooled
from isowarp.qa.references import OutlineScorer, landmark_errors_mm, landmark_measurements, overlap_measurements
from isowarp.qa.regions import Maps
from isowarp.qa.ssim import ssim_map
from isowarp.registration import anatomy
from isowarp.registration.inputs import mask_on
from isowarp.registration.transforms import field_on, resample


@dataclass(frozen=True, eq=False)
class Assessment:
    """The maps lie on the fixed grid, and their `scanned` is False where they are undefined."""

    measurements: tuple[Measurement, ...]
    ssim: Image | None
    """None between different modalities, where SSIM is no evidence."""
    jacobian: Image
    region: Mask
    """Where the images were compared: the mask or else the body, within both scans."""
    warped: Image
    curl: Image
    inverse_consistency: Image | None
    """In mm, if an `inverse` was given."""
    endpoint_error: Image | None
    """In mm, if the `truth` was given."""


def assess(
    fixed: Image,
    moving: Image,
    transform: Transform,
    mask: Image | None = None,
    *,
    structures: Mapping[str, tuple[Image, Image | None]] | None = None,
    landmarks: Landmarks | None = None,
    inverse: Transform | None = None,
    truth: Transform | None = None,
) -> Assessment:
    """Measure a transform from `fixed` to `moving`, in the whole region and in each structure.

    Args:
        structures: fixed and moving masks, by name. One without a moving mask gets no contour criteria.
        landmarks: pairs of points to score. Landmarks and structures that guided the registration are no evidence for
            it, so leave them out.
        inverse: a separate registration from `moving` to `fixed`, for the inverse consistency error.
        truth: the true transform, as a phantom has one, for the endpoint error.
    """
    grid = fixed.grid
    with cores_for_jax():
        field = field_on(transform, grid)
        view = anatomy.field_of_view(moving)
        warped = resample(Image(moving.voxels, moving.grid, moving.modality, None if view.all() else view), grid, field)
        fixed_view = anatomy.field_of_view(fixed)
        ours = anatomy.scaled(fixed, anatomy.value_range(fixed))
        wanted = mask_on(mask, grid, "mask") if mask else _body(fixed, ours) & fixed_view
        jacobian, curl = jacobian_and_curl(field)
        shown = fixed_view if warped.scanned is None else fixed_view & warped.scanned
        compared = shown & np.isfinite(jacobian)
        region = wanted & compared
        if not region.any():
            raise InputError("The images do not overlap under this transform.")

        theirs = anatomy.scaled(warped, anatomy.value_range(moving))
        # Beside the edge of a scan, SSIM's window would compare tissue with fill. Blanking both leaves it neutral.
        if not shown.all():
            ours *= shown
            theirs *= shown
        ssim = ssim_map(ours, theirs, data_range=1) if anatomy.may_look_alike(fixed, moving) else None
        distances_mm = {}
        if inverse:
            distances_mm["inverse_consistency"] = inverse_consistency_map(field, inverse)
        if truth:
            distances_mm["endpoint"] = endpoint_error_map(field, truth)
        maps = Maps(ours, theirs, compared, ssim, jacobian, curl, distances_mm)
        errors_mm = landmark_errors_mm(transform, landmarks) if landmarks else np.empty(0)
        measurements = (
            *maps.summarise(wanted),
            *landmark_measurements(errors_mm),
            *_by_structure(maps, field, structures or {}, landmarks, errors_mm),
        )
    distances = {name: _as_image(values, grid) for name, values in distances_mm.items()}
    return Assessment(
        measurements,
        None if ssim is None else Image(ssim, grid),
        _as_image(jacobian, grid, fill=1),
        region,
        warped,
        _as_image(curl, grid),
        distances.get("inverse_consistency"),
        distances.get("endpoint"),
    )


def body_mask(image: Image) -> Mask:
    """The body within the field of view, on the image's own grid."""
    return np.asarray(_body(image, anatomy.scaled(image, anatomy.value_range(image))) & anatomy.field_of_view(image))


def _body(image: Image, scaled: Voxels) -> Mask:
    return anatomy.body(Layer(scaled, image.grid), image).on(image.grid).values > 0.5


def _by_structure(
    maps: Maps,
    field: DisplacementField,
    structures: Mapping[str, tuple[Image, Image | None]],
    landmarks: Landmarks | None,
    errors_mm: Points,
) -> list[Measurement]:
    """The contour criteria of all structures together, if there are several, and then every criterion of each."""
    scorer, overlaps, measurements = OutlineScorer(field), [], []
    for name, (fixed_mask, moving_mask) in structures.items():
        inside = mask_on(fixed_mask, field.grid, f"fixed structure {name}")
        if moving_mask:
            overlaps.append(scorer.compare(inside, moving_mask))
            measurements += overlap_measurements(overlaps[-1], name)
        measurements += maps.summarise(inside, name)
        if landmarks:
            measurements += landmark_measurements(errors_mm, _holds(inside, field.grid, landmarks.fixed_mm), name)
    return (overlap_measurements(pooled(overlaps)) if len(overlaps) > 1 else []) + measurements


def _holds(mask: Mask, grid: Grid, points_mm: Points) -> Mask:
    nearest = np.clip(np.round(grid.to_index(points_mm)), 0, np.array(grid.shape) - 1).astype(int)
    return np.asarray(grid.contains(points_mm) & mask[tuple(nearest.T)])


def _as_image(values: Voxels, grid: Grid, fill: float = 0) -> Image:
    defined = np.isfinite(values)
    if defined.all():
        return Image(values, grid)
    values[~defined] = fill
    return Image(values, grid, scanned=defined)
