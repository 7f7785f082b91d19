from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from isowarp_platform.jobs.api import JobOut
from isowarp_platform.notices import selectors, services
from isowarp_platform.notices.models import Notice, NoticeKind
from isowarp_platform.rest import Request, StrictSchema

router = Router(tags=["notices"])


class NoticeOut(Schema):
    id: UUID
    created_at: datetime
    kind: NoticeKind
    headline: str
    read_at: datetime | None
    job: JobOut


class Reading(StrictSchema):
    notice_ids: list[UUID] | None = Field(None, max_length=500)


class Address(StrictSchema):
    address: str


@router.get("/notices", response=list[NoticeOut])
@paginate
def list_notices(request: Request, unread: bool = False, kind: NoticeKind | None = None) -> QuerySet[Notice]:
    """Your own, newest first."""
    return selectors.list_notices(request.auth, unread=unread, kind=kind or "")


@router.post("/notices/read", response={204: None})
def mark_read(request: Request, body: Reading) -> None:
    """Mark those named as read, or with none named, all."""
    services.mark_read(user=request.auth, notice_ids=body.notice_ids)


@router.put("/notices/email", response={204: None})
def set_email_address(request: Request, body: Address) -> None:
    """Have your notices emailed too, if the site sends email. An empty address ends that."""
    services.set_email_address(user=request.auth, address=body.address)
