from datetime import date, datetime
from typing import Any, Literal
from uuid import UUID

from django.db.models import QuerySet
from django.http import FileResponse
from ninja import Router, Schema
from ninja.pagination import paginate

from isowarp.measurement import Measurement
from isowarp_platform.audit.services import record_view
from isowarp_platform.description import answers
from isowarp_platform.periods import within
from isowarp_platform.rest import Request
from isowarp_platform.results import exporting, selectors, services
from isowarp_platform.results.models import Export, ProposedVerdict, Result, ResultStatus, ReviewState, Standing, Use

router = Router(tags=["results"])


class ResultOut(Schema):
    id: UUID
    kind: str
    patient_id: UUID
    job_id: UUID
    created_at: datetime
    status: ResultStatus
    review_state: ReviewState
    standing: Standing
    source_ids: list[UUID]
    sha256: str
    input_hashes: dict[str, str]
    file_hashes: dict[str, str]
    plain_files: list[str]
    dicom_files: list[str]
    settings: dict[str, Any]
    software_version: str
    device: str
    measurements: list[Measurement]
    details: dict[str, Any]
    method: str
    versions: dict[str, str]
    proposed_verdict: ProposedVerdict | Literal[""]
    proposal_reasons: list[str]
    predicted_error_mm: float | None
    parts: list[str]
    intended_use: Use | Literal[""]
    accuracy_mm: float | None
    permitted_uses: list[Use]

    @staticmethod
    def resolve_source_ids(result: Result) -> list[UUID]:
        return [source.id for source in result.sources.all()]


class NewExport(Schema):
    reason: str = ""
    use: Use | None = None


class ExportOut(Schema):
    id: UUID
    created_at: datetime
    user_id: UUID
    marked_as: str
    reason: str
    use: str


@router.get("/results", response=list[ResultOut])
@paginate
def list_results(
    request: Request,
    review_state: ReviewState | None = None,
    kind: str = "",
    verdict: ProposedVerdict | None = None,
    patient_id: UUID | None = None,
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[Result]:
    """Newest first. `verdict` is the software's."""
    found = selectors.list_results(request.auth, review_state=review_state or "", kind=kind, verdict=verdict or "")
    found = found.filter(within("created_at", since, until))
    return found.filter(patient_id=patient_id) if patient_id else found


@router.get("/results/{uuid:result_id}", response=ResultOut)
def get_result(request: Request, result_id: UUID) -> Result:
    result = selectors.get_result(request.auth, result_id)
    record_view(user=request.auth, patient=result.patient, subject=result)
    return result


@router.get("/results/{uuid:result_id}/files/{name}", openapi_extra=answers("*/*"))
def download_file(request: Request, result_id: UUID, name: str) -> FileResponse:
    """One of the files in the result's `plain_files`."""
    return services.download_file(user=request.auth, result=selectors.get_result(request.auth, result_id), name=name)


@router.post("/results/{uuid:result_id}/exports", openapi_extra=answers("application/dicom", "application/zip"))
def download_dicom(request: Request, result_id: UUID, body: NewExport) -> FileResponse:
    """Its DICOM object, or a zip of them. Unless it is accepted for the `use`, this takes a reviewer and a `reason`."""
    result = selectors.get_result(request.auth, result_id)
    return exporting.download_dicom(user=request.auth, result=result, reason=body.reason, use=body.use or "")


@router.get("/results/{uuid:result_id}/exports", response=list[ExportOut])
@paginate
def list_exports(request: Request, result_id: UUID) -> QuerySet[Export]:
    return selectors.list_exports(request.auth, selectors.get_result(request.auth, result_id))
