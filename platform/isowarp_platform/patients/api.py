from datetime import date
from uuid import UUID

from django.db.models import QuerySet
from ninja import File, Form, Router, UploadedFile
from ninja.pagination import paginate

from isowarp.errors import InputError
from isowarp_platform.accounts.selectors import get_department
from isowarp_platform.audit.services import record_view
from isowarp_platform.patients import schemas, selectors, services
from isowarp_platform.patients.models import Conflict, Outcome, Patient, Study, Upload, UploadFile, Volume
from isowarp_platform.rest import Request

router = Router(tags=["patients and uploads"])


@router.get("/patients", response=list[schemas.PatientOut])
@paginate
def list_patients(request: Request) -> QuerySet[Patient]:
    return selectors.list_patients(request.auth)


@router.post("/patients/search", response=list[schemas.PatientOut])
@paginate
def search_patients(request: Request, body: schemas.Search) -> QuerySet[Patient]:
    """By name or ID. It is a POST so that neither appears in a URL."""
    return selectors.list_patients(request.auth, search=body.search)


@router.get("/patients/{uuid:patient_id}", response=schemas.PatientOut)
def get_patient(request: Request, patient_id: UUID) -> Patient:
    patient = selectors.get_patient(request.auth, patient_id)
    record_view(user=request.auth, patient=patient)
    return patient


@router.get("/patients/{uuid:patient_id}/studies", response=list[schemas.StudyOut])
@paginate
def list_studies(request: Request, patient_id: UUID) -> QuerySet[Study]:
    """With their series and current volumes."""
    return selectors.list_studies(request.auth, get_patient(request, patient_id))


@router.get("/volumes/{uuid:volume_id}", response=schemas.VolumeWithFiles)
def get_volume(request: Request, volume_id: UUID) -> Volume:
    volume = selectors.get_volume(request.auth, volume_id)
    record_view(user=request.auth, patient=volume.patient, subject=volume)
    return volume


@router.get("/uploads", response=list[schemas.UploadOut])
@paginate
def list_uploads(request: Request, since: date | None = None, until: date | None = None) -> QuerySet[Upload]:
    return selectors.list_uploads(request.auth, since=since, until=until)


@router.post("/uploads", response={201: schemas.UploadOut})
def open_upload(request: Request, body: schemas.NewUpload) -> Upload:
    return services.open_upload(user=request.auth, department=get_department(request.auth, body.department_id))


@router.get("/uploads/{uuid:upload_id}", response=schemas.UploadOut)
def get_upload(request: Request, upload_id: UUID) -> Upload:
    return selectors.get_upload(request.auth, upload_id)


@router.post("/uploads/{uuid:upload_id}/offer", response=schemas.Known)
def offer_files(request: Request, upload_id: UUID, body: schemas.Offer) -> dict[str, list[str]]:
    """Ask which files need not be sent. Those that the department holds are reported as already there."""
    upload = selectors.get_upload(request.auth, upload_id)
    names = {file.sha256: file.name for file in body.files}
    return {"known": sorted(services.offer_files(user=request.auth, upload=upload, names_by_sha256=names))}


@router.post("/uploads/{uuid:upload_id}/files", response={201: schemas.UploadFileOut}, throttle=[])
def add_file(
    request: Request, upload_id: UUID, file: File[UploadedFile], name: Form[str] = "", sha256: Form[str] = ""
) -> UploadFile:
    """One DICOM file or zip. `name` can give its path for the report, and `sha256` has the transfer checked."""
    upload = selectors.get_upload(request.auth, upload_id)
    if len(request.FILES.getlist("file")) > 1:
        raise InputError("Send one file in each request, or put them in a zip.")
    name = name or file.name or ""
    return services.add_file(user=request.auth, upload=upload, name=name, content=file, sha256=sha256)


@router.get("/uploads/{uuid:upload_id}/files", response=list[schemas.UploadFileOut])
@paginate
def list_upload_files(request: Request, upload_id: UUID, outcome: Outcome | None = None) -> QuerySet[UploadFile]:
    upload = selectors.get_upload(request.auth, upload_id)
    return selectors.list_upload_files(request.auth, upload, outcome=outcome or "")


@router.post("/uploads/{uuid:upload_id}/finish", response=schemas.UploadOut)
def finish_upload(request: Request, upload_id: UUID) -> Upload:
    """Queue its staging job. The report is complete when that has succeeded."""
    return services.finish_upload(user=request.auth, upload=selectors.get_upload(request.auth, upload_id))


@router.get("/uploads/{uuid:upload_id}/report", response=schemas.ReportOut)
def upload_report(request: Request, upload_id: UUID) -> selectors.UploadReport:
    return selectors.upload_report(request.auth, selectors.get_upload(request.auth, upload_id))


@router.get("/conflicts", response=list[schemas.ConflictOut])
@paginate
def list_conflicts(request: Request, unresolved: bool = False) -> QuerySet[Conflict]:
    return selectors.list_conflicts(request.auth, unresolved=unresolved)


@router.post("/conflicts/{uuid:conflict_id}/resolve", response=schemas.ConflictOut)
def resolve_conflict(request: Request, conflict_id: UUID, body: schemas.Answer) -> Conflict:
    conflict = selectors.get_conflict(request.auth, conflict_id)
    return services.resolve_conflict(user=request.auth, conflict=conflict, resolution=body.resolution)
