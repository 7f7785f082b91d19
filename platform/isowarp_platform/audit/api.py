from collections.abc import Callable
from datetime import date, datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from ninja import Field, Query, Router, Schema
from ninja.pagination import paginate

from isowarp_platform.audit import selectors
from isowarp_platform.audit.exporting import export_trail
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.description import answers
from isowarp_platform.rest import Paging, Request
from isowarp_platform.tables import Format

router = Router(tags=["audit"])


class Filters(Schema):
    kind: EventKind | None = None
    actor_id: UUID | None = None
    department_id: UUID | None = None
    patient_id: UUID | None = None
    since: date | None = None
    until: date | None = None


class EventOut(Schema):
    sequence: int = Field(alias="event.sequence")
    time: datetime = Field(alias="event.time")
    kind: str = Field(alias="event.kind")
    actor_id: UUID | None = Field(alias="event.actor_id")
    department_id: UUID | None = Field(alias="event.department_id")
    patient_id: UUID | None = Field(alias="event.patient_id")
    subject_type: str = Field(alias="event.subject_type")
    subject_id: UUID | None = Field(alias="event.subject_id")
    details: dict[str, Any] = Field(alias="event.details")
    hash: str = Field(alias="event.hash")
    label: str
    actor: str
    department: str
    patient: str
    subject: str
    comment: str


class HeadOut(Schema):
    sequence: int
    time: datetime
    hash: str


class DescribedPage(Paging):
    """Takes a page of bare rows, which is quick, and then looks up the words for that page alone."""

    def __init__(self, *, describe: Callable[[Any], object], **options: Any) -> None:
        super().__init__(**options)
        self.describe = describe

    def paginate_queryset(self, *arguments: Any, **options: Any) -> Any:
        page = super().paginate_queryset(*arguments, **options)
        return page | {"items": self.describe(page["items"])}


@router.get("/audit", response=list[EventOut])
@paginate(DescribedPage, describe=selectors.describe)
def list_events(request: Request, filters: Query[Filters]) -> QuerySet[Event]:
    """Newest first, with the names behind each event's IDs."""
    return selectors.list_events(request.auth, **filters.dict(exclude_none=True))


@router.get("/audit/export", openapi_extra=answers("application/json", "text/csv"))
def export(request: Request, filters: Query[Filters], format: Format = Format.JSON) -> StreamingHttpResponse:
    events = selectors.list_events(request.auth, **filters.dict(exclude_none=True))
    return export_trail(user=request.auth, events=events, format=format)


@router.get("/audit/head", response=HeadOut)
def get_head(request: Request) -> Event:
    """The chain's newest link. Keep its hash elsewhere, and give it to `isowarp verify --head` later."""
    return selectors.chain_head(request.auth)
