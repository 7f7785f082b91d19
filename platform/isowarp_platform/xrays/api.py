from datetime import date, datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from isowarp.io.rt.structure_reading import MAX_STRUCTURES
from isowarp.settings.xray import MOST_TRAINING_XRAYS, MOST_VIEWS, XrayTraining
from isowarp_platform.audit.services import record_view
from isowarp_platform.jobs.api import JobOut
from isowarp_platform.jobs.models import JobState
from isowarp_platform.learning.api import ModelDetail, NewTraining
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.selectors import get_model
from isowarp_platform.patients.selectors import get_patient, get_volume
from isowarp_platform.radiotherapy.selectors import get_rt_object, get_structures
from isowarp_platform.rest import Request, StrictSchema
from isowarp_platform.results.api import ResultOut
from isowarp_platform.results.models import Standing
from isowarp_platform.xrays import selectors, services
from isowarp_platform.xrays.models import Location, XRay
from isowarp_platform.xrays.training import request_xray_training

router = Router(tags=["X-ray alignment"])

Three = tuple[float, float, float]
Four = tuple[float, float, float, float]


class XRayOut(Schema):
    id: UUID
    series_id: UUID
    label: str
    modality: str = Field(alias="series.modality")
    taken_on: date | None = Field(alias="series.date")
    sha256: str


class NewLocation(StrictSchema):
    ct_id: UUID
    xray_ids: list[UUID] = Field(max_length=MOST_VIEWS)
    plan_id: UUID | None = None
    isocentre_mm: Three | None = None
    patient_position: str = ""
    stated: list[str] = Field([], max_length=256)
    cameras: list[tuple[Four, Four, Four]] | None = Field(None, max_length=MOST_VIEWS)
    region_id: UUID | None = None
    structure_ids: list[UUID] = Field([], max_length=MAX_STRUCTURES)
    settings: dict[str, Any] = {}
    accuracy_mm: float | None = None
    start: tuple[Four, Four, Four, Four] | None = None
    model_id: UUID | None = Field(None, description="A trained X-ray model, to match the contours.")


class NewXrayTraining(NewTraining):
    xray_ids: list[UUID] = Field([], max_length=MOST_TRAINING_XRAYS, description="Real X-rays to adapt to.")


class LocationRerun(StrictSchema):
    shift_mm: Three = (0, 0, 0)
    turn_degrees: Three = (0, 0, 0)
    from_start: bool = False
    search_widely: bool = False


class AxisOut(Schema):
    name: str
    value: float
    unit: str
    uncertainty: float
    weak: bool


class PoseOut(Schema):
    matrix: list[list[float]]
    verdict: str
    reasons: list[str]
    pivot_mm: list[float]
    offset: list[AxisOut]
    couch: list[AxisOut] | None


class LocationOut(Schema):
    id: UUID
    created_at: datetime
    patient_id: UUID
    ct_id: UUID
    xray_ids: list[UUID]
    plan_id: UUID | None
    region_id: UUID | None
    model_id: UUID | None
    previous_id: UUID | None
    settings: dict[str, Any]
    state: JobState | Standing
    job: JobOut
    result: ResultOut | None
    pose: PoseOut | None

    @staticmethod
    def resolve_xray_ids(location: Location) -> list[UUID]:
        return [view.xray_id for view in location.views.all()]

    @staticmethod
    def resolve_pose(location: Location) -> dict[str, Any] | None:
        return location.result.details if location.result else None


@router.get("/patients/{uuid:patient_id}/xrays", response=list[XRayOut])
@paginate
def list_xrays(request: Request, patient_id: UUID) -> QuerySet[XRay]:
    patient = get_patient(request.auth, patient_id)
    record_view(user=request.auth, patient=patient)
    return selectors.list_xrays(request.auth, patient)


@router.post("/locations", response={201: LocationOut})
def request_location(request: Request, body: NewLocation) -> Location:
    """Find where the patient of a CT lies in one or more X-rays."""
    user = request.auth
    return services.request_location(
        user=user,
        ct=get_volume(user, body.ct_id),
        xrays=selectors.get_xrays(user, body.xray_ids),
        plan=get_rt_object(user, body.plan_id) if body.plan_id else None,
        region=get_structures(user, [body.region_id])[0] if body.region_id else None,
        structures=get_structures(user, body.structure_ids),
        model=get_model(user, body.model_id) if body.model_id else None,
        **body.model_dump(exclude={"ct_id", "xray_ids", "plan_id", "region_id", "structure_ids", "model_id"}),
    )


@router.post("/models/xray", response={201: ModelDetail}, tags=["models"])
def train_xray(request: Request, body: NewXrayTraining) -> ModelVersion:
    """Train the next version of an X-ray model on CTs, and adapt it to X-rays, which need not be of their patients."""
    xrays = selectors.get_xrays(request.auth, body.xray_ids)
    return request_xray_training(**body.arguments(request.auth, XrayTraining), xrays=xrays)


@router.get("/locations", response=list[LocationOut])
@paginate
def list_locations(
    request: Request, patient_id: UUID | None = None, state: JobState | Standing | None = None
) -> QuerySet[Location]:
    return selectors.list_locations(request.auth, patient_id=patient_id, state=state or "")


@router.get("/locations/{uuid:location_id}", response=LocationOut)
def get_location(request: Request, location_id: UUID) -> Location:
    found = selectors.get_location(request.auth, location_id)
    record_view(user=request.auth, patient=found.patient, subject=found)
    return found


@router.post("/locations/{uuid:location_id}/reruns", response={201: LocationOut})
def request_rerun(request: Request, location_id: UUID, body: LocationRerun) -> Location:
    """Run it again from its pose, nudged along and about L, P and S."""
    return services.request_rerun(
        user=request.auth,
        location=selectors.get_location(request.auth, location_id),
        nudge=(*body.shift_mm, *body.turn_degrees),
        from_start=body.from_start,
        search_widely=body.search_widely,
    )
