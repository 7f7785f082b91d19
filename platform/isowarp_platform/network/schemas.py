from datetime import datetime
from uuid import UUID

from ninja import Schema

from isowarp_platform.jobs.api import JobOut
from isowarp_platform.results.models import Use


class CallerIn(Schema):
    name: str
    ae_title: str
    address: str


class NewCaller(CallerIn):
    department_id: UUID


class CallerOut(NewCaller):
    id: UUID


class DestinationIn(Schema):
    name: str
    ae_title: str
    host: str
    port: int


class NewDestination(DestinationIn):
    department_id: UUID


class DestinationOut(NewDestination):
    id: UUID


class NewSending(Schema):
    destination_id: UUID
    use: Use | None = None


class SentFileOut(Schema):
    created_at: datetime
    endpoint: str
    sop_class_uid: str
    sop_instance_uid: str
    sha256: str
    warning: str


class SendingOut(Schema):
    id: UUID
    created_at: datetime
    result_id: UUID
    destination_id: UUID
    requested_by_id: UUID
    use: str
    job: JobOut
    files: list[SentFileOut]
