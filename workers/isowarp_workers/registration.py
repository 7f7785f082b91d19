"""The registration task, for our own methods and for another system's REG. Each ends with QA."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import isowarp
from isowarp.api.quality import Quality
from isowarp.api.registration import reading_notes, unlike_training
from isowarp.geometry import DisplacementField, Image, LinearTransform, Transform
from isowarp.geometry.rasterising import to_image
from isowarp.io import itk, rt
from isowarp.io.records import written_as_dicom
from isowarp.progress import between
from isowarp.registration.transforms import field_on
from isowarp.settings.learned import RegistrationTraining
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.learning.services import check_usable, checked_folder
from isowarp_platform.patients.volumes import load_pair
from isowarp_platform.radiotherapy.loading import checked_path, load_structures
from isowarp_platform.radiotherapy.models import RtObject
from isowarp_platform.registrations.guidance import Guidance, sole_dose
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import method_of
from isowarp_platform.results.models import Proposal, ProposedVerdict, ResultStatus
from isowarp_platform.results.services import publish_result
from isowarp_workers.judging import judge_request, save_quality
from isowarp_workers.outputs import FIELD_FILE, LINEAR_FILE, device_name
from isowarp_workers.registration_scene import as_scanned, unregistered, write_scene


@dataclass(frozen=True)
class _Found:
    transform: Transform
    """In its simplest exact form."""
    field: DisplacementField
    """The same transform on the fixed grid."""
    status: str
    record: dict[str, Any]
    notes: list[str]
    unfamiliar: tuple[str, ...] = ()


def register_volumes(attempt: Attempt) -> None:
    request = Registration.objects.select_related("fixed__patient", "moving__patient").get(id=attempt.job.subject_id)
    attempt.report(0.02, "Loading the images")
    fixed, moving = images = load_pair(request.fixed, request.moving)
    guidance = Guidance.from_record(request.guidance)
    guidance = replace(guidance, dose=guidance.dose or sole_dose(request.fixed, request.moving))
    region = to_image(load_structures([guidance.region])[guidance.region], fixed.grid) if guidance.region else None
    inputs = {"fixed": request.fixed.sha256, "moving": request.moving.sha256, **dict(guidance.input_hashes())}
    if request.model:
        inputs["model"] = request.model.sha256
    if request.imported_from:
        inputs["reg"] = request.imported_from.instance.sha256
        found = _imported(request.imported_from, fixed, moving)
    else:
        found = _solved(attempt, request, guidance, fixed, moving, region)
    folder = attempt.scratch / "result"
    folder.mkdir()
    # Each kind of writing keeps one core or the disk busy, so they go on beside each other and the rest.
    with ThreadPoolExecutor(2) as pool:
        transform_saved = pool.submit(_save_transform, folder, found, fixed, moving)
        before = pool.submit(unregistered, moving, fixed.grid)
        judgement = judge_request(attempt, request, guidance, images, region, found.field)
        attempt.report(0.88, "Saving the result")
        quality, assessment = judgement.quality, judgement.quality.assessment
        warped = assessment.warped if assessment else isowarp.resample(as_scanned(moving), fixed.grid, found.field)
        shown = found.transform if isinstance(found.transform, LinearTransform) else found.field
        scene_saved = pool.submit(write_scene, folder / "viewer", fixed, before.result(), warped, shown, quality)
        warped_saved = pool.submit(itk.write_image, warped, folder / "warped.nii.gz")
        band_notes = save_quality(folder, request, guidance, quality)
        scene_saved.result()
        warped_saved.result()
    notes = [*found.notes, *transform_saved.result(), *band_notes]
    publish_result(
        attempt=attempt,
        folder=folder,
        status=found.status,
        input_hashes=inputs,
        settings=request.method,
        device=str(found.record["device"]),
        measurements=quality.measurements,
        details=found.record | judgement.details | {"notes": notes},
        proposal=_proposal(quality, found),
        versions=judgement.versions | ({"model": request.model.label} if request.model else {}),
    )


def _proposal(quality: Quality, found: _Found) -> Proposal:
    if found.status != ResultStatus.SUCCEEDED:
        reasons = ["The solver diverged.", *unlike_training(found.unfamiliar), *quality.reasons]
        return Proposal(ProposedVerdict.FAIL, reasons, quality.error_mm)
    # Whatever QA finds, a model was approved only for images like those that it was shown.
    verdict = "review" if found.unfamiliar and quality.verdict == "pass" else quality.verdict
    return Proposal(verdict, [*unlike_training(found.unfamiliar), *quality.reasons], quality.error_mm)


def _solved(
    attempt: Attempt, request: Registration, guidance: Guidance, fixed: Image, moving: Image, region: Image | None
) -> _Found:
    check_usable(request.model, RegistrationTraining.name, request.patient)
    drawn = load_structures(structure for pair in guidance.structures for structure in pair)
    solution = isowarp.register(
        fixed,
        moving,
        region,
        method=method_of(request.method, request.model),
        model=isowarp.load_registration_model(checked_folder(request.model)) if request.model else None,
        structures=[
            (to_image(drawn[ours], fixed.grid), to_image(drawn[theirs], moving.grid))
            for ours, theirs in guidance.structures
        ],
        landmarks=guidance.landmarks,
        initial=guidance.initial,
        progress=between(attempt.report, 0.05, 0.4),
    )
    return _Found(
        solution.transform, solution.field, solution.status, solution.record(), solution.notes, solution.unfamiliar
    )


def _imported(reg: RtObject, fixed: Image, moving: Image) -> _Found:
    transform = rt.read_registration(checked_path(reg), fixed, moving, source="moving")
    record: dict[str, Any] = {"device": device_name()}
    if isinstance(transform, LinearTransform):
        record["linear_fixed_to_moving"] = transform.fixed_to_moving.tolist()
    return _Found(
        transform, field_on(transform, fixed.grid), ResultStatus.SUCCEEDED, record, reading_notes(fixed, moving)
    )


def _save_transform(folder: Path, found: _Found, fixed: Image, moving: Image) -> tuple[str, ...]:
    transform = found.transform
    itk.write_transform(transform, folder / (FIELD_FILE if isinstance(transform, DisplacementField) else LINEAR_FILE))
    if found.status != ResultStatus.SUCCEEDED:
        return ("It diverged, so no REG was written.",)
    return written_as_dicom("REG", lambda: rt.write_registration(transform, fixed, moving, folder / "registration.dcm"))
