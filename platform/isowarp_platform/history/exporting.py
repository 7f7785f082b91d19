"""The acceptance history as a file."""

from collections.abc import Iterator
from dataclasses import fields
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from isowarp_platform import tables
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.services import record_export
from isowarp_platform.history.selectors import Entry, describe
from isowarp_platform.reviews.models import Decision

COLUMNS = [field.name for field in fields(Entry)]


def export_history(*, user: User, decisions: QuerySet[Decision], format: tables.Format) -> StreamingHttpResponse:
    chosen = list(decisions.values_list("id", flat=True))
    whose = decisions.values_list("result__patient__department", "result__patient")
    record_export(user=user, table="history", format=format, whose=whose, rows=len(chosen))
    return tables.download("isowarp-history", format, COLUMNS, _records(chosen))


def _records(ids: list[UUID]) -> Iterator[tables.Record]:
    for start in range(0, len(ids), tables.CHUNK_ROWS):
        yield from map(vars, describe(ids[start : start + tables.CHUNK_ROWS]))
