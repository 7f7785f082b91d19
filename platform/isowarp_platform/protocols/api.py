from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.db.models import QuerySet
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from isowarp_platform.accounts.selectors import get_department
from isowarp_platform.protocols import selectors, services
from isowarp_platform.protocols.models import ArrivingRole, Protocol, Run, RunState
from isowarp_platform.rest import Request, StrictSchema
from isowarp_platform.results.models import Use

router = Router(tags=["protocols"])


class ProtocolIn(StrictSchema):
    name: str
    arriving_modality: str
    reference_modality: str
    arriving_words: str = ""
    reference_words: str = ""
    arriving_role: ArrivingRole = ArrivingRole.FIXED
    method: dict[str, Any] = {}
    region: str = ""
    intended_use: Use | Literal[""] = ""
    accuracy_mm: float | None = None
    propagate: bool = False
    structures: list[str] = []
    active: bool = True

    def steps(self) -> services.Steps:
        return services.Steps(**self.model_dump(mode="json", exclude={"department_id"}))


class NewProtocol(ProtocolIn):
    department_id: UUID


class ProtocolOut(NewProtocol, from_attributes=True):
    id: UUID
    since: datetime


class RunOut(Schema):
    id: UUID
    created_at: datetime
    protocol_id: UUID
    patient_id: UUID = Field(alias="volume.patient_id")
    volume_id: UUID
    state: RunState
    message: str
    registration_id: UUID | None
    propagation_id: UUID | None


@router.get("/protocols", response=list[ProtocolOut])
@paginate
def list_protocols(request: Request) -> QuerySet[Protocol]:
    return selectors.list_protocols(request.auth)


@router.post("/protocols", response={201: ProtocolOut})
def add_protocol(request: Request, body: NewProtocol) -> Protocol:
    """It takes the series that arrive from now on."""
    department = get_department(request.auth, body.department_id)
    return services.add_protocol(user=request.auth, department=department, steps=body.steps())


@router.put("/protocols/{uuid:protocol_id}", response=ProtocolOut)
def change_protocol(request: Request, protocol_id: UUID, body: ProtocolIn) -> Protocol:
    protocol = selectors.get_protocol(request.auth, protocol_id)
    return services.change_protocol(user=request.auth, protocol=protocol, steps=body.steps())


@router.delete("/protocols/{uuid:protocol_id}", response={204: None})
def remove_protocol(request: Request, protocol_id: UUID) -> None:
    services.remove_protocol(user=request.auth, protocol=selectors.get_protocol(request.auth, protocol_id))


@router.get("/protocol-runs", response=list[RunOut])
@paginate
def list_runs(request: Request, state: RunState | None = None) -> QuerySet[Run]:
    """What protocols started, newest first. A held run's `message` says why it could not go on."""
    return selectors.list_runs(request.auth, state=state or "")


@router.post("/protocol-runs/{uuid:run_id}/retry", response=RunOut)
def retry_run(request: Request, run_id: UUID) -> Run:
    return services.retry_run(user=request.auth, run=selectors.get_run(request.auth, run_id))


@router.post("/protocol-runs/{uuid:run_id}/dismiss", response=RunOut)
def dismiss_run(request: Request, run_id: UUID) -> Run:
    return services.dismiss_run(user=request.auth, run=selectors.get_run(request.auth, run_id))
