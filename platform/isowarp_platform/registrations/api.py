from dataclasses import replace
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal
from uuid import UUID

from django.db.models import QuerySet
from ninja import File, Form, Router, Schema, UploadedFile
from ninja.pagination import paginate
from pydantic import Field

from isowarp.geometry import Landmarks, LinearTransform
from isowarp.io.point_tables import Space
from isowarp.settings import METHODS
from isowarp.settings.learned import Learned
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.services import record_view
from isowarp_platform.jobs.api import JobOut
from isowarp_platform.learning.selectors import get_model
from isowarp_platform.patients.selectors import get_volume
from isowarp_platform.radiotherapy.selectors import get_rt_object, get_structures
from isowarp_platform.registrations import selectors, services
from isowarp_platform.registrations.guidance import (
    MAX_LANDMARKS,
    MAX_STRUCTURE_PAIRS,
    Guidance,
    Pairs,
    landmarks_of,
    read_landmark_files,
    rows_of,
)
from isowarp_platform.registrations.models import Registration
from isowarp_platform.rest import Request, StrictSchema
from isowarp_platform.results.api import ResultOut
from isowarp_platform.results.models import Standing
from isowarp_platform.results.uses import Use
from isowarp_platform.settings_schemas import schema_of
from isowarp_platform.viewing.aligning import rigid_from_rows

router = Router(tags=["registrations"])

State = Literal["queued", "running", "failed", "cancelled", Standing]


AnyMethod: Any = Annotated[reduce(or_, map(schema_of, (*METHODS.values(), Learned))), Field(discriminator="name")]


Point = tuple[float, float, float]
Row = tuple[float, float, float, float]
Alignment = Annotated[
    list[Row], Field(min_length=3, max_length=4, description="A rigid matrix from fixed to moving points, in LPS mm.")
]


class StructurePair(StrictSchema):
    fixed_id: UUID
    moving_id: UUID


class LandmarkPair(StrictSchema):
    """In DICOM patient space (LPS)."""

    fixed_mm: Point
    moving_mm: Point


class Scoring(StrictSchema):
    fixed_id: UUID
    moving_id: UUID
    region_id: UUID | None = None
    check_structures: list[StructurePair] = Field([], max_length=MAX_STRUCTURE_PAIRS)
    check_landmarks: list[LandmarkPair] = Field([], max_length=MAX_LANDMARKS)
    error_structure_ids: list[UUID] = Field([], max_length=MAX_STRUCTURE_PAIRS)
    dose_id: UUID | None = None
    intended_use: Use | None = None
    accuracy_mm: float | None = None

    def arguments(self, user: User) -> dict[str, Any]:
        return {
            "user": user,
            "fixed": get_volume(user, self.fixed_id),
            "moving": get_volume(user, self.moving_id),
            "guidance": self.guidance(user),
            "intended_use": self.intended_use.value if self.intended_use else "",
            "accuracy_mm": self.accuracy_mm,
        }

    def guidance(self, user: User) -> Guidance:
        return Guidance(
            region=get_structures(user, [self.region_id])[0] if self.region_id else None,
            check_structures=_structures(user, self.check_structures),
            check_landmarks=_landmarks(self.check_landmarks),
            error_structures=get_structures(user, self.error_structure_ids),
            dose=get_rt_object(user, self.dose_id) if self.dose_id else None,
        )


class MethodChoice(StrictSchema):
    method: AnyMethod | None = None
    model_id: UUID | None = Field(None, description="A trained registration model, for the method `learned`.")

    def choice(self, user: User) -> dict[str, Any]:
        return {
            "method": self.method.model_dump() if self.method else None,
            "model": get_model(user, self.model_id) if self.model_id else None,
        }


class NewRegistration(MethodChoice, Scoring):
    structures: list[StructurePair] = Field([], max_length=MAX_STRUCTURE_PAIRS)
    landmarks: list[LandmarkPair] = Field([], max_length=MAX_LANDMARKS)
    initial: Alignment | None = None

    def guidance(self, user: User) -> Guidance:
        return replace(
            super().guidance(user),
            structures=_structures(user, self.structures),
            landmarks=_landmarks(self.landmarks),
            initial=_rigid(self.initial),
        )


class Rerun(MethodChoice):
    landmarks: list[LandmarkPair] = Field([], max_length=MAX_LANDMARKS)
    check_landmarks: list[LandmarkPair] = Field([], max_length=MAX_LANDMARKS)
    initial: Alignment | None = None


class NewImport(Scoring):
    reg_id: UUID


def _structures(user: User, pairs: list[StructurePair]) -> Pairs:
    found = get_structures(user, [one for pair in pairs for one in (pair.fixed_id, pair.moving_id)])
    return list(zip(found[::2], found[1::2], strict=True))


def _landmarks(pairs: list[LandmarkPair]) -> Landmarks | None:
    return landmarks_of([(*pair.fixed_mm, *pair.moving_mm) for pair in pairs])


def _rigid(rows: list[Row] | None) -> LinearTransform | None:
    return rigid_from_rows([number for row in rows for number in row]) if rows else None


class RegistrationOut(Schema):
    id: UUID
    created_at: datetime
    patient_id: UUID
    fixed_id: UUID
    moving_id: UUID
    method: dict[str, Any]
    model_id: UUID | None
    guidance: dict[str, Any]
    imported_from_id: UUID | None
    rerun_of_id: UUID | None
    intended_use: str
    accuracy_mm: float | None
    state: State
    job: JobOut
    result: ResultOut | None


@router.get("/registrations", response=list[RegistrationOut])
@paginate
def list_registrations(
    request: Request, patient_id: UUID | None = None, state: State | None = None
) -> QuerySet[Registration]:
    found = selectors.list_registrations(request.auth, patient_id=patient_id, state=state or "")
    # Joins would widen every row before the sort. The page's jobs and results are fetched afterwards instead.
    return found.select_related(None).defer(None)


@router.post("/registrations", response={201: RegistrationOut})
def request_registration(request: Request, body: NewRegistration) -> Registration:
    """Register two volumes of one patient. Without `method` or `model_id`, the default deformable method is used."""
    return services.request_registration(**body.choice(request.auth), **body.arguments(request.auth))


@router.post("/registrations/{uuid:registration_id}/reruns", response={201: RegistrationOut})
def rerun_registration(request: Request, registration_id: UUID, body: Rerun) -> Registration:
    """Make the same request again, with more landmarks, an alignment to start from, or another method."""
    return services.rerun_registration(
        user=request.auth,
        earlier=selectors.get_registration(request.auth, registration_id),
        **body.choice(request.auth),
        landmarks=_landmarks(body.landmarks),
        check_landmarks=_landmarks(body.check_landmarks),
        initial=_rigid(body.initial),
    )


@router.post("/registrations/import", response={201: RegistrationOut})
def import_registration(request: Request, body: NewImport) -> Registration:
    """Measure an uploaded REG between these volumes. If it does not say which one it moves, that is the moving one."""
    return services.import_registration(reg=get_rt_object(request.auth, body.reg_id), **body.arguments(request.auth))


@router.post("/landmarks/read", response=list[LandmarkPair])
def read_landmarks(
    request: Request, file: File[list[UploadedFile]], space: Form[Space | None] = None
) -> list[LandmarkPair]:
    """The pairs in one table, or in the fixed and then the moving point list (CSV or 3D Slicer). Nothing is stored."""
    require(request.auth, Action.REGISTER)
    rows = rows_of(read_landmark_files(file, space=space))
    return [LandmarkPair.model_validate({"fixed_mm": row[:3], "moving_mm": row[3:]}) for row in rows]


@router.get("/registrations/{uuid:registration_id}", response=RegistrationOut)
def get_registration(request: Request, registration_id: UUID) -> Registration:
    registration = selectors.get_registration(request.auth, registration_id)
    record_view(user=request.auth, patient=registration.patient, subject=registration)
    return registration
