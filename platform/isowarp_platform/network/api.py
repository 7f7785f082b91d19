from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Router
from ninja.pagination import paginate

from isowarp_platform.accounts.selectors import get_department
from isowarp_platform.description import refusal, takes
from isowarp_platform.jobs.models import JobState
from isowarp_platform.network import schemas, selectors, services, stow
from isowarp_platform.network.models import Caller, Destination, Sending
from isowarp_platform.rest import Request
from isowarp_platform.results.selectors import get_result

router = Router(tags=["network"])

_MODULE: dict[str, Any] = {stow.JSON: {}, stow.XML: {}, "application/json": {}}
STORING = takes("multipart/related") | {
    "responses": {
        200: {"description": "Every object was stored.", "content": _MODULE},
        202: {"description": "Some objects were stored.", "content": _MODULE},
        406: refusal("The Accept header admits neither DICOM JSON nor DICOM XML."),
        409: {"description": "No object was stored.", "content": _MODULE},
        415: refusal("The body is not multipart/related with application/dicom parts."),
    }
}


@router.post("/departments/{uuid:department_id}/dicomweb/studies", throttle=[], openapi_extra=STORING)
def store_instances(request: Request, department_id: UUID) -> HttpResponse:
    """STOW-RS. The body is multipart/related, with one application/dicom part for each object."""
    department = get_department(request.auth, department_id)
    return stow.store_instances(request, user=request.auth, department=department, study_uid=None)


@router.post("/departments/{uuid:department_id}/dicomweb/studies/{study_uid}", throttle=[], openapi_extra=STORING)
def store_study_instances(request: Request, department_id: UUID, study_uid: str) -> HttpResponse:
    """STOW-RS for one study. Objects of any other study fail."""
    department = get_department(request.auth, department_id)
    return stow.store_instances(request, user=request.auth, department=department, study_uid=study_uid)


@router.get("/callers", response=list[schemas.CallerOut])
@paginate
def list_callers(request: Request) -> QuerySet[Caller]:
    return selectors.list_callers(request.auth)


@router.post("/callers", response={201: schemas.CallerOut})
def add_caller(request: Request, body: schemas.NewCaller) -> Caller:
    """Let the system with that AE title and IP address send into the department by C-STORE."""
    department = get_department(request.auth, body.department_id)
    return services.add_caller(user=request.auth, department=department, **body.dict(exclude={"department_id"}))


@router.put("/callers/{uuid:caller_id}", response=schemas.CallerOut)
def change_caller(request: Request, caller_id: UUID, body: schemas.CallerIn) -> Caller:
    caller = selectors.get_caller(request.auth, caller_id)
    return services.change_caller(user=request.auth, caller=caller, **body.dict())


@router.delete("/callers/{uuid:caller_id}", response={204: None})
def remove_caller(request: Request, caller_id: UUID) -> None:
    services.remove_caller(user=request.auth, caller=selectors.get_caller(request.auth, caller_id))


@router.get("/destinations", response=list[schemas.DestinationOut])
@paginate
def list_destinations(request: Request) -> QuerySet[Destination]:
    return selectors.list_destinations(request.auth)


@router.post("/destinations", response={201: schemas.DestinationOut})
def add_destination(request: Request, body: schemas.NewDestination) -> Destination:
    department = get_department(request.auth, body.department_id)
    return services.add_destination(user=request.auth, department=department, **body.dict(exclude={"department_id"}))


@router.put("/destinations/{uuid:destination_id}", response=schemas.DestinationOut)
def change_destination(request: Request, destination_id: UUID, body: schemas.DestinationIn) -> Destination:
    destination = selectors.get_destination(request.auth, destination_id)
    return services.change_destination(user=request.auth, destination=destination, **body.dict())


@router.delete("/destinations/{uuid:destination_id}", response={204: None})
def remove_destination(request: Request, destination_id: UUID) -> None:
    services.remove_destination(user=request.auth, destination=selectors.get_destination(request.auth, destination_id))


@router.post("/destinations/{uuid:destination_id}/echo", response={204: None})
def check_destination(request: Request, destination_id: UUID) -> None:
    """Send it a C-ECHO. If that fails, the answer is 400 with the reason."""
    services.check_destination(user=request.auth, destination=selectors.get_destination(request.auth, destination_id))


@router.get("/results/{uuid:result_id}/sendings", response=list[schemas.SendingOut])
@paginate
def list_sendings(request: Request, result_id: UUID) -> QuerySet[Sending]:
    """Newest first, each with the objects that its destination confirmed."""
    return selectors.list_sendings(request.auth, get_result(request.auth, result_id))


@router.post("/results/{uuid:result_id}/sendings", response={201: schemas.SendingOut})
def request_sending(request: Request, result_id: UUID, body: schemas.NewSending) -> Sending:
    """Queue an accepted result for C-STORE. Follow, cancel or retry it as any other job."""
    result = get_result(request.auth, result_id)
    destination = selectors.get_destination(request.auth, body.destination_id)
    return services.request_sending(user=request.auth, result=result, destination=destination, use=body.use or "")


@router.get("/sendings", response=list[schemas.SendingOut])
@paginate
def list_all_sendings(
    request: Request, state: JobState | None = None, destination_id: UUID | None = None
) -> QuerySet[Sending]:
    """Newest first. `state` is that of the sending's job."""
    return selectors.list_sendings(request.auth, state=state or "", destination_id=destination_id)


@router.get("/sendings/{uuid:sending_id}", response=schemas.SendingOut)
def get_sending(request: Request, sending_id: UUID) -> Sending:
    return selectors.get_sending(request.auth, sending_id)
