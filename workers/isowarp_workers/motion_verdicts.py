"""The verdict proposed for a tracked cine, a forecast trace and a 4DCT's model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from isowarp.api.quality import judge
from isowarp.geometry.rasterising import to_image
from isowarp.geometry.structures import Structure
from isowarp.measurement import Measurement
from isowarp.motion.breathing import Breath
from isowarp.progress import Progress
from isowarp.qa import verdict as rules
from isowarp.qa.verdict import Finding
from isowarp.settings.tolerances import Tolerances
from isowarp_platform.results.models import Computation, Proposal
from isowarp_platform.tolerances.selectors import profile_in_force
from isowarp_workers.derived_verdicts import Proposed

LEAST_COVERAGE_PERCENT = 80.0
"""A 90% band that holds less than this misses twice as often as it claims."""


def propose_for_tracking(request: Computation, found: Sequence[Measurement], *, is_cine: bool) -> Proposed:
    profile = profile_in_force(request.patient.department_id)
    tolerances = profile.tolerances_for(request.accuracy_mm)
    limits = {"forecast_error": tolerances.error_mm, "folded": tolerances.folded_percent, "unexplained": 0.0}
    measurements = [
        replace(one, limit=LEAST_COVERAGE_PERCENT, limit_is="least")
        if one.name == "band_coverage"
        else replace(one, limit=limits.get(one.name))
        for one in found
    ]
    findings = list(_about_tracking(measurements, tolerances))
    if is_cine:
        # A forecast is scored against what is later tracked, so both can be wrong together.
        findings.append(Finding("review", "The tracking's own error is not estimated; play the cine to check it."))
    return Proposed(Proposal(*rules.decide(findings)), measurements, {"tolerances": profile.label})


def _about_tracking(measurements: Sequence[Measurement], tolerances: Tolerances) -> Iterator[Finding]:
    failing = {"forecast_error": tolerances.local_mm, "unexplained": tolerances.unverified_percent}
    for one in measurements:
        for finding in rules.about_measurements([one], tolerances):
            yield replace(finding, verdict="fail") if (one.value or 0) > failing.get(one.name, np.inf) else finding
        if one.name == "forecast_error" and one.value is None:
            yield Finding("review", one.note)
        elif one.name == "forecast_error" and one.within_limit:
            yield Finding("pass", f"{one.label}: {one.value:.1f} mm, within the limit of {one.limit:g} mm.")


def propose_for_breath(
    request: Computation, breath: Breath, drawn: Sequence[Structure], progress: Progress
) -> Proposed:
    """The phase that moves furthest is judged as a registration is. It sets the envelopes, and is the hardest."""
    profile = profile_in_force(request.patient.department_id)
    tolerances = profile.tolerances_for(request.accuracy_mm)
    furthest = int(np.argmax([np.square(field).mean() for field in breath.fields]))
    images, percent = breath.phases.images, breath.phases.percents[furthest]
    masks = {one.name: to_image(one, breath.grid) for one in drawn if one.has_volume}
    quality = judge(
        images[breath.reference],
        images[furthest],
        breath.field_at(percent),
        tolerances=tolerances,
        structures={name: (mask, None) for name, mask in masks.items() if mask.voxels.any()},
        progress=progress,
    )
    own = [
        replace(one, limit=tolerances.folded_percent) if one.name == "folded" else one for one in breath.measurements
    ]
    cut = [Finding("review", f"{one.name}: {one.envelope.note}") for one in breath.structures if one.envelope.note]
    judged = [Finding(quality.verdict, reason) for reason in quality.reasons or ["Nothing could be compared."]]
    where = Finding("pass", f"The error is that of phase {percent:g}%, which moves furthest.")
    verdict, reasons = rules.decide([*judged, *rules.about_measurements(own, tolerances), *cut, where])
    limited = [one for one in quality.measurements if one.within_limit is not None]
    measurements = [*(one for one in limited if one.name != "folded"), *own]
    return Proposed(Proposal(verdict, reasons, quality.error_mm), measurements, {"tolerances": profile.label})
