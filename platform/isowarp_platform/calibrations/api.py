from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import FileResponse
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from isowarp.settings.calibration import OperatingPoint
from isowarp.settings.study import MOST_PATIENTS
from isowarp_platform.accounts.selectors import get_department
from isowarp_platform.calibrations import selectors, services
from isowarp_platform.calibrations.models import Calibration, CalibrationStudy
from isowarp_platform.description import answers
from isowarp_platform.jobs.api import JobOut
from isowarp_platform.patients.selectors import get_volume
from isowarp_platform.radiotherapy.selectors import get_structures
from isowarp_platform.rest import Request, StrictSchema

router = Router(tags=["calibration"])


class StudyScanIn(StrictSchema):
    volume_id: UUID
    structure_id: UUID | None = None


class NewStudy(StrictSchema):
    department_id: UUID
    scans: list[StudyScanIn] = Field(max_length=MOST_PATIENTS)
    settings: dict[str, Any] = Field(default_factory=dict)


class StudyScanOut(Schema):
    number: int
    volume_id: UUID
    structure_id: UUID | None


class CalibrationStudyOut(Schema):
    id: UUID
    created_at: datetime
    department_id: UUID
    modality: str
    patient_count: int
    settings: dict[str, Any]
    scans: list[StudyScanOut]
    job: JobOut
    file_hashes: dict[str, str]


class NewCalibration(StrictSchema):
    cases: str = Field(min_length=1)
    criterion: str
    sensitivity_percent: int


class CalibrationOut(Schema):
    id: UUID
    created_at: datetime
    department_id: UUID
    study_id: UUID
    modality: str
    version: int
    cases: str
    operating_point: OperatingPoint
    created_by_id: UUID | None
    is_active: bool


@router.get("/calibration-studies", response=list[CalibrationStudyOut])
@paginate
def list_calibration_studies(request: Request, search: str = "") -> QuerySet[CalibrationStudy]:
    return selectors.list_studies(request.auth, search=search).prefetch_related("scans")


@router.post("/calibration-studies", response={201: CalibrationStudyOut})
def request_calibration_study(request: Request, body: NewStudy) -> CalibrationStudy:
    """One volume of each patient, all of one modality. Without a structure, a ball in the body's middle is studied."""
    user = request.auth
    department = get_department(user, body.department_id)
    scans = [
        (get_volume(user, scan.volume_id), get_structures(user, [scan.structure_id])[0] if scan.structure_id else None)
        for scan in body.scans
    ]
    return services.request_study(user=user, department=department, scans=scans, settings=body.settings)


@router.get("/calibration-studies/{uuid:calibration_study_id}", response=CalibrationStudyOut)
def get_calibration_study(request: Request, calibration_study_id: UUID) -> CalibrationStudy:
    return selectors.get_study(request.auth, calibration_study_id)


@router.get(
    "/calibration-studies/{uuid:calibration_study_id}/files/{study_file}",
    openapi_extra=answers("application/json", "text/csv"),
)
def download_study_file(request: Request, calibration_study_id: UUID, study_file: str) -> FileResponse:
    """`study.json` holds the report, and `cases.csv` every case."""
    study = selectors.get_study(request.auth, calibration_study_id)
    return FileResponse(
        services.download(user=request.auth, study=study, name=study_file).open("rb"), as_attachment=True
    )


@router.post("/calibration-studies/{uuid:calibration_study_id}/calibrations", response={201: CalibrationOut})
def choose_operating_point(request: Request, calibration_study_id: UUID, body: NewCalibration) -> Calibration:
    """Activate one of the report's `operating_points` as a new version. `cases` is the `key` of its analysis."""
    study = selectors.get_study(request.auth, calibration_study_id)
    return services.choose_operating_point(user=request.auth, study=study, **body.model_dump())


@router.get("/calibrations", response=list[CalibrationOut])
@paginate
def list_calibrations(request: Request, search: str = "") -> QuerySet[Calibration]:
    return selectors.list_calibrations(request.auth, search=search)


@router.get("/calibrations/{uuid:calibration_id}/record", response=dict[str, Any])
def get_calibration_record(request: Request, calibration_id: UUID) -> dict[str, Any]:
    """Saved to a file, this is what `isowarp qa --calibration` takes."""
    return selectors.get_calibration(request.auth, calibration_id).value.record()


@router.post("/calibrations/{uuid:calibration_id}/activate", response=CalibrationOut)
def activate_calibration(request: Request, calibration_id: UUID) -> Calibration:
    """Go back to an earlier version."""
    calibration = selectors.get_calibration(request.auth, calibration_id)
    services.activate(user=request.auth, calibration=calibration)
    return calibration


@router.post("/calibrations/{uuid:calibration_id}/deactivate", response=CalibrationOut)
def deactivate_calibration(request: Request, calibration_id: UUID) -> Calibration:
    calibration = selectors.get_calibration(request.auth, calibration_id)
    services.deactivate(user=request.auth, calibration=calibration)
    return calibration
