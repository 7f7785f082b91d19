"""The QA that follows every registration: what the department sets for it, and what it leaves for the reviewer."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isowarp.api.quality import Quality, judge
from isowarp.dose.band import Band
from isowarp.errors import InputError
from isowarp.geometry import Image, Transform
from isowarp.geometry.rasterising import to_image
from isowarp.progress import between
from isowarp.settings.calibration import Calibration, modality_of
from isowarp_platform.calibrations.selectors import active_calibration
from isowarp_platform.derivations.selectors import HISTOGRAMS_FILE
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.radiotherapy.histograms import curve
from isowarp_platform.radiotherapy.linking import usable_objects
from isowarp_platform.radiotherapy.loading import load_dose, load_structures
from isowarp_platform.radiotherapy.models import RtKind, Structure
from isowarp_platform.registrations.guidance import Guidance
from isowarp_platform.registrations.models import Registration
from isowarp_platform.tolerances.models import Profile
from isowarp_platform.tolerances.selectors import profile_in_force

MOST_BANDS = 40


@dataclass(frozen=True)
class Judgement:
    quality: Quality
    versions: dict[str, str]
    details: dict[str, Any]
    """For the review page."""


def judge_request(
    attempt: Attempt,
    request: Registration,
    guidance: Guidance,
    images: tuple[Image, Image],
    region: Image | None,
    transform: Transform,
) -> Judgement:
    department_id, dose = request.patient.department_id, guidance.dose
    profile = profile_in_force(department_id)
    tolerances = profile.tolerances_for(request.accuracy_mm)
    calibration = active_calibration(department_id, *map(modality_of, images))
    on_moving = bool(dose and dose.volumes.filter(id=request.moving_id).exists())
    # A structure that guided is no evidence by its outline, but the error inside it still matters.
    alone = dict.fromkeys([*guidance.error_structures, *(ours for ours, _ in guidance.structures)])
    quality = judge(
        *images,
        transform,
        region,
        tolerances=tolerances,
        calibration=calibration,
        structures=_masks([*guidance.check_structures, *((one, None) for one in alone)], *images),
        landmarks=guidance.check_landmarks,
        dose=load_dose(dose) if dose else None,
        dose_on="moving" if on_moving else "fixed",
        progress=between(attempt.report, 0.4, 0.85, "QA: "),
    )
    details = {"tolerance_mm": tolerances.error_mm, "worst_places": quality.record()["worst_places"]}
    if dose:
        details["dose"] = {"label": dose.label, "on": "moving" if on_moving else "fixed"}
    return Judgement(quality, _versions(profile, calibration), details)


def save_quality(folder: Path, request: Registration, guidance: Guidance, quality: Quality) -> list[str]:
    """Write the maps, the verdict and, with a dose, the banded histograms. Returns notes on structures left out."""
    rows, bands, notes = _banded_structures(request, guidance) if quality.dose else [], {}, []
    if len(rows) > MOST_BANDS:
        notes.append(f"Only the first {MOST_BANDS} of the {len(rows)} structures have a histogram.")
    for row, structure in load_structures(rows[:MOST_BANDS]).items():
        try:
            bands[row] = quality.band(structure)
        except InputError as refusal:
            notes.append(str(refusal))
    quality.save(folder, list(bands.values()))
    if bands:
        (folder / HISTOGRAMS_FILE).write_text(json.dumps([_banded_curve(*entry) for entry in bands.items()]))
    return notes


def _banded_curve(row: Structure, band: Band) -> dict[str, object]:
    edges = [curve(row, band.low), curve(row, band.high)]
    return {**curve(row, band.nominal), "band": edges, "unverified_cc": band.unverified_cc}


def _banded_structures(request: Registration, guidance: Guidance) -> list[Structure]:
    """Those that the request names, or else those of the fixed image's latest set."""
    if named := guidance.fixed_structures:
        return named
    latest = usable_objects(request.patient, RtKind.STRUCTURES).filter(volumes=request.fixed).last()
    return list(latest.structures.filter(volume_cc__gt=0)) if latest else []


def _masks(
    pairs: Sequence[tuple[Structure, Structure | None]], fixed: Image, moving: Image
) -> dict[str, tuple[Image, Image | None]]:
    drawn = load_structures(structure for pair in pairs for structure in pair if structure)
    return {
        name: (to_image(drawn[ours], fixed.grid), to_image(drawn[theirs], moving.grid) if theirs else None)
        for name, (ours, theirs) in zip(_names(pairs), pairs, strict=True)
    }


def _names(pairs: Iterable[tuple[Structure, Structure | None]]) -> Iterable[str]:
    seen = Counter[str]()
    for ours, theirs in pairs:
        name = f"{ours.label} and {theirs.label}" if theirs and theirs.label != ours.label else ours.label
        seen[name] += 1
        yield f"{name} ({seen[name]})" if seen[name] > 1 else name


def _versions(profile: Profile, calibration: Calibration | None) -> dict[str, str]:
    return {"tolerances": profile.label} | ({"calibration": calibration.label} if calibration else {})
