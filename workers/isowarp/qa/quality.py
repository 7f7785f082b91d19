"""Judging a registration, whichever system made it: its error in mm, its worst places and a proposed verdict."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from isowarp import __version__
from isowarp.dose.band import Band, histogram_band
from isowarp.dose.uncertainty import DoseOn, dose_on_fixed, error_times_gradient
from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.geometry import Image, Landmarks, Mask, Transform
from isowarp.geometry.dose import Dose
from isowarp.geometry.structures import Structure
from isowarp.kernels.device import cores_for_jax
from isowarp.measurement import Measurement
from isowarp.progress import Progress, between
from isowarp.qa import verdict as rules
from isowarp.qa.assessment import Assessment, assess, body_mask
from isowarp.qa.estimate import Bound, Estimate, estimate
from isowarp.qa.opinions import Opinions, consult
from isowarp.qa.places import Place, worst_places
from isowarp.qa.verdict import Finding, Verdict
from isowarp.registration import anatomy
from isowarp.registration.inputs import check_pair, mask_on
from isowarp.registration.pyramid import NO_OVERLAP
from isowarp.registration.report import Report
from isowarp.registration.transforms import field_on
from isowarp.settings.calibration import Calibration
from isowarp.settings.tolerances import PROFILES, Tolerances


@dataclass(frozen=True, eq=False)
class Quality:
    """Maps lie on the fixed grid. The verdict, the score and the places are for the mask, or else the body."""

    verdict: Verdict
    reasons: tuple[str, ...]
    """Worst first."""
    error_mm: float | None
    """The mean of `error` where both scans show the region; None if that is nowhere."""
    worst_places: tuple[Place, ...]
    measurements: tuple[Measurement, ...]
    """The estimator's and then the assessment's, with the limits in force."""
    error: Image
    """The expected error in mm. It is only a guess where the bound is infinite."""
    bound: Bound
    """The error is under this with a probability of 90%. Infinite where unverified: outside either scan or the body."""
    body: Mask = field(repr=False)
    assessment: Assessment | None
    """None if the transform leaves the images apart."""
    tolerances: Tolerances
    calibration: Calibration | None
    dose: Dose | None
    """The given dose, on the fixed grid."""
    dose_uncertainty: Image | None
    """The error times the dose's gradient, in Gy. Not `scanned` where the dose is unknown or the error unverified."""
    timings_s: dict[str, float]

    def band(self, structure: Structure) -> Band:
        """The dose-volume histogram of a structure of the fixed image, between what the 90% bound allows."""
        if self.dose is None:
            raise InputError("A histogram's band needs a dose, and none was given.")
        return histogram_band(self.dose, structure, self.bound)

    def record(self) -> dict[str, Any]:
        """Everything but the arrays, ready for JSON."""
        return {
            "format": Format.QUALITY.version,
            "verdict": self.verdict,
            "reasons": list(self.reasons),
            "error_mm": self.error_mm,
            "worst_places": [asdict(place) for place in self.worst_places],
            "measurements": [asdict(item) for item in self.measurements],
            "tolerances": self.tolerances.record(),
            "calibration": self.calibration.record() if self.calibration else None,
            "timings_s": self.timings_s,
            "version": __version__,
        }


def judge(
    fixed: Image,
    moving: Image,
    transform: Transform,
    mask: Image | None = None,
    *,
    tolerances: Tolerances = PROFILES["standard"],
    calibration: Calibration | None = None,
    structures: Mapping[str, tuple[Image, Image | None]] | None = None,
    landmarks: Landmarks | None = None,
    inverse: Transform | None = None,
    dose: Dose | None = None,
    dose_on: DoseOn | None = None,
    opinions: Opinions | None = None,
    different_patients: bool = False,
    progress: Progress | None = None,
) -> Quality:
    """Estimate the error of a transform from `fixed` to `moving`, and propose a verdict.

    Args:
        mask: not zero in the part of the fixed image that the verdict is for. The maps always cover the whole body.
        calibration: a department's operating point, which can turn a pass into a review.
        structures, landmarks, inverse: scored as by `assess`, and held against the tolerances.
        dose: gives the error times the dose's gradient, and `Quality.band`.
        dose_on: the image that the dose belongs to. By default the moving one, unless its frame of reference says not.
        opinions: from `consult`, to judge several transforms of one pair without seeking them again.
        progress: called with the fraction done and a message. An exception from it cancels the work.

    Raises:
        InputError: for inputs that do not belong together. Images that cannot be compared get a verdict instead.
    """
    grid, report = fixed.grid, Report(progress)
    check_pair(fixed, moving, different_patients=different_patients)
    if calibration:
        calibration.check_pair(fixed, moving)
    owner = dose.image.provenance if dose else None
    if owner and not any(owner.same_patient(i.provenance) if i.provenance else True for i in (fixed, moving)):
        raise InputError("The dose belongs to another patient.")
    if opinions and not (opinions.fixed.matches(grid) and opinions.moving.matches(moving.grid)):
        raise InputError("The second opinions were made for another pair of images.")
    parts = {name: mask_on(drawn, grid, f"fixed structure {name}") for name, (drawn, _) in (structures or {}).items()}
    masked = mask_on(mask, grid, "mask") if mask else None
    findings: list[Finding] = []

    with report.timing("total"), cores_for_jax(), ThreadPoolExecutor(1) as pool:
        tested = field_on(transform, grid)
        dose = dose_on_fixed(dose, dose_on, grid, moving.grid, tested) if dose else None
        # Much of either runs on one core, so the criteria are measured while the opinions are sought.
        assessing = pool.submit(
            assess, fixed, moving, tested, mask, structures=structures, landmarks=landmarks, inverse=inverse
        )
        finding_body = pool.submit(body_mask, fixed)
        try:
            opinions = opinions or consult(
                fixed, moving, tested, different_patients=True, progress=between(report.advance, 0, 0.8)
            )
        except InputError as refusal:
            findings.append(
                Finding("fail" if str(refusal) == NO_OVERLAP else "review", f"No second opinion. {refusal}")
            )
        report.advance(0.8, "Estimating the error")
        assessment, body = None, finding_body.result()
        try:
            assessment = assessing.result()
        except InputError as refusal:
            findings.append(Finding("review", str(refusal)))

        maps = estimate(opinions, tested) if opinions else Estimate.unverified(grid)
        region = body if masked is None else _without_air(masked, body, fixed)
        # Tissue that both scans show is among the worst places when the transform throws it out of the moving one.
        places = worst_places(maps, region, tolerances.error_mm / 2) if assessment else ()
        lands = assessment.warped.scanned if assessment else np.zeros(grid.shape, bool)
        maps = maps if lands is None else maps.within(lands)
        uncertainty = error_times_gradient(maps.error, maps.bound, dose) if dose else None
        figures = [
            item
            for name, part in {"": region, **parts}.items()
            for item in maps.summarise(part, name, far_mm=tolerances.local_mm)
        ]
        figures += assessment.measurements if assessment else ()
        measurements = [rules.with_limit(item, tolerances) for item in figures]
        if calibration:
            measurements.append(calibration.screen({item.name: item.value for item in measurements}))
        findings += rules.about_measurements(measurements, tolerances)
        findings += rules.about_places(places, tolerances, masked=mask is not None)
        if opinions:
            findings += rules.about_pair(opinions, measurements, alike=anatomy.may_look_alike(fixed, moving))
    return Quality(
        *rules.decide(findings),
        error_mm=measurements[0].value,
        worst_places=places,
        measurements=tuple(measurements),
        error=maps.error,
        bound=maps.bound,
        body=body,
        assessment=assessment,
        tolerances=tolerances,
        calibration=calibration,
        dose=dose,
        dose_uncertainty=uncertainty,
        timings_s=report.timings_s,
    )


def _without_air(mask: Mask, body: Mask, fixed: Image) -> Mask:
    """Air in a loosely drawn mask is no missing evidence, but a part that was not scanned is."""
    if not (mask & ~body).any():
        return mask
    kept = np.asarray(mask & (body | ~anatomy.field_of_view(fixed)))
    return kept if kept.any() else mask
