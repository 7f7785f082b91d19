"""The audit trail as a file."""

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from isowarp_platform import tables
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import Event
from isowarp_platform.audit.selectors import Entry, describe_all
from isowarp_platform.audit.services import record_export

STORED = (
    "sequence",
    "time",
    "kind",
    "actor_id",
    "department_id",
    "patient_id",
    "subject_type",
    "subject_id",
    "details",
)
WORDED = ("label", "actor", "department", "patient", "subject", "comment")
COLUMNS = (*STORED, "hash", *WORDED)


def export_trail(*, user: User, events: QuerySet[Event], format: tables.Format) -> StreamingHttpResponse:
    record_export(user=user, table="audit_trail", format=format, whose=events.values_list("department", "patient"))
    return tables.download("isowarp-audit-trail", format, COLUMNS, map(_record, describe_all(events)))


def _record(entry: Entry) -> tables.Record:
    return {column: getattr(entry if column in WORDED else entry.event, column) for column in COLUMNS}
