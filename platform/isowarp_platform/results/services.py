import math
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

from django.http import FileResponse, Http404

from isowarp import __version__
from isowarp.errors import InputError
from isowarp.io.saving import LIST_FILE
from isowarp.measurement import Measurement
from isowarp_platform import storage
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import Detail, record
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.results.computations import computation_of
from isowarp_platform.results.models import LABEL_MAP, UNACCEPTED, Proposal, ProposedVerdict, Result, ReviewState
from isowarp_platform.results.standing import check_signed, settle
from isowarp_platform.results.uses import possible_uses


def publish_result(
    *,
    attempt: Attempt,
    folder: Path,
    status: str,
    input_hashes: Mapping[str, str],
    settings: Mapping[str, object],
    device: str,
    measurements: Iterable[Measurement],
    details: Mapping[str, object],
    sources: Iterable[Result] = (),
    proposal: Proposal | None = None,
    versions: Mapping[str, str] | None = None,
    parts: Iterable[str] = (),
) -> Result:
    """End a job with a result. The files directly in `folder` are its outputs, and `viewer/` is its scene.

    `versions` names the calibration, tolerances, atlas library or model in force. `parts` are the names of the
    structures in its RTSTRUCT and SEG, if they are to be accepted one by one; namesakes are decided together.
    """
    job = attempt.job
    request = computation_of(job)
    (folder / LIST_FILE).unlink(missing_ok=True)  # It only guards a folder that is saved into again.
    files = sorted(filter(Path.is_file, folder.iterdir()))
    with ThreadPoolExecutor() as pool:
        hashes = pool.map(storage.file_sha256, files)
        storage.sync(storage.tree(folder))  # so that the disk works meanwhile
    result = Result(
        job=job,
        patient_id=job.patient_id,
        kind=job.kind,
        status=status,
        input_hashes=dict(input_hashes),
        file_hashes={path.name: sha256 for path, sha256 in zip(files, hashes, strict=True)},
        settings=dict(settings),
        software_version=__version__,
        device=device,
        measurements=[asdict(_storable(measurement)) for measurement in measurements],
        details=dict(details),
        details_signed=True,
        method=str(settings.get("name") or job.kind),
        versions={name: str(version) for name, version in (versions or {}).items() if version},
        parts=list(dict.fromkeys(parts)),
        intended_use=request.intended_use,
        accuracy_mm=request.accuracy_mm,
    )
    if proposal:
        result.proposed_verdict = ProposedVerdict(proposal.verdict).value
        result.proposal_reasons = list(proposal.reasons)
        if proposal.error_mm is not None and math.isfinite(proposal.error_mm):
            result.predicted_error_mm = float(proposal.error_mm)
    with storage.moved(folder, result.folder), attempt.publishing(last=True):
        job.department.lock()
        result.save(force_insert=True)
        result.sources.set(sources)
        settle(result)
        record_result(EventKind.RESULT_STORED, result, actor=None)
    return result


def download_file(*, user: User, result: Result, name: str) -> FileResponse:
    """One of `result.plain_files`, under a name that says whether the result is accepted, and names no patient."""
    require(user, Action.DOWNLOAD, result.patient.department_id)
    if name not in result.plain_files:
        raise Http404
    check_signed(result)
    if name == LABEL_MAP and (decision := result.decisions.first()) and decision.rejected_parts:
        raise InputError("The label map holds rejected structures; download it as DICOM, which leaves them out.")
    path = result.checked_file(name)
    record_result(EventKind.DOWNLOADED, result, actor=user, file=name, review_state=str(result.standing))
    return FileResponse(path.open("rb"), as_attachment=True, filename=download_name(result, name))


def download_name(result: Result, name: str, *, accepted: bool = True) -> str:
    """It says where the result stands, with any limit on its acceptance, since the file itself cannot.

    `accepted` is False for a copy that leaves for a use which an acceptance does not cover.
    """
    standing = result.standing.replace("_", "-")
    if standing == ReviewState.ACCEPTED and (not accepted or result.rests_on_replaced_files()):
        standing = UNACCEPTED
    elif standing == ReviewState.ACCEPTED:
        if not name.endswith((".dcm", "dicom.zip", ".pdf")) and result.decisions.all()[0].rejected_parts:
            standing = "partly-accepted"
        if result.permitted_uses != possible_uses(result.kind):
            standing += "-for-" + "-".join(result.clinical_uses or result.permitted_uses)
    return f"{result.kind}-{result.id.hex[:8]}-{standing}-{name}"


def checked_words(words: str, noun: str, most: int) -> str:
    """What a person typed about a result, as it is stored."""
    if len(words := words.strip()) > most or "\0" in words:
        raise InputError(f"A {noun} must be text of at most {most:,} characters.")
    return words


def record_result(kind: EventKind, result: Result, *, actor: User | None, **details: Detail) -> None:
    record(
        kind,
        actor=actor,
        department_id=result.patient.department_id,
        patient_id=result.patient_id,
        subject=result,
        sha256=result.sha256,
        **details,
    )


def _storable(measurement: Measurement) -> Measurement:
    if measurement.value is None or math.isfinite(measurement.value):
        return measurement
    return replace(measurement, state="failed", value=None, note="The value is not a finite number.")
