"""The images and maps of a judged registration, as the viewer shows them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from isowarp.geometry import Grid, Image, LinearTransform, Transform
from isowarp.qa.assessment import Assessment
from isowarp.qa.quality import Quality
from isowarp.registration.anatomy import field_of_view
from isowarp.registration.transforms import resample
from isowarp_platform import viewing
from isowarp_platform.viewing import HeatMap

PLACES_ON_THE_BAR = 5


def as_scanned(moving: Image) -> Image:
    """With its padding, and the corners outside a round field of view, marked as not scanned."""
    view = field_of_view(moving)
    return replace(moving, scanned=None if view.all() else view)


def unregistered(moving: Image, fixed: Grid) -> Image:
    """The moving image on the fixed grid, where the scanners put it."""
    image = as_scanned(moving)
    return image if image.grid.matches(fixed) else resample(image, fixed)


def write_scene(
    folder: Path, fixed: Image, before: Image, warped: Image, transform: Transform, quality: Quality
) -> None:
    """A `transform` that is a field lies on the fixed grid."""
    is_linear = isinstance(transform, LinearTransform)
    viewing.write_registration(
        folder,
        fixed=fixed,
        before=before,
        warped=warped,
        heat_maps=[*_error_maps(quality), *_criteria_maps(quality.assessment, is_linear)],
        transform=transform,
        body=quality.body,
    )


def _error_maps(quality: Quality) -> Iterator[HeatMap]:
    """The tolerance lies at the middle of each colour bar."""
    body, limits = quality.body, quality.tolerances
    unverified = np.isinf(quality.bound.voxels)
    places_mm = [place.position_mm for place in quality.worst_places[:PLACES_ON_THE_BAR]]

    def in_mm(name: str, label: str, image: Image, limit_mm: float, note: str) -> HeatMap:
        scale = (0.0, 2 * limit_mm)
        return HeatMap(name, label, image, body, scale, "high", "mm", note, unverified, places_mm, limit_mm)

    yield in_mm("error", "Estimated error", quality.error, limits.error_mm, "How far off a point is expected to be.")
    yield in_mm("bound", "90% bound", quality.bound, limits.bound_mm, "The error is below this nine times in ten.")
    if quality.dose and quality.dose_uncertainty:
        top_gy = float(f"{quality.dose.image.voxels.max() / 5:.1g}") or 1.0
        note = "The estimated error times the dose's gradient. Where the dose is unknown, it is unverified."
        image = quality.dose_uncertainty
        unknown = unverified if image.scanned is None else ~image.scanned
        yield HeatMap(
            "dose_uncertainty", "Error × dose gradient", image, body, (0, top_gy), "high", "Gy", note, unknown
        )


def _criteria_maps(assessment: Assessment | None, is_linear: bool) -> Iterator[HeatMap]:
    if assessment is None:
        return
    if assessment.ssim:
        yield viewing.ssim_map(assessment.ssim, assessment.region)
    yield viewing.jacobian_map(assessment.jacobian, assessment.region)
    # A linear transform has one curl everywhere, which the measurements give.
    if not is_linear:
        note = "How sharply the field twists. Tissue rarely does, so a swirl is likely to be the solver's."
        yield HeatMap("curl", "Twist (curl)", assessment.curl, assessment.region, (0.0, 1.0), "high", note=note)
