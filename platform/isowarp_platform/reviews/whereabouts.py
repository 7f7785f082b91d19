"""Everywhere that a result, or anything derived from it, has gone: the list to work through after a withdrawal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal
from uuid import UUID

from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.jobs.models import JobState
from isowarp_platform.network.models import Sending
from isowarp_platform.results.models import Export, Result
from isowarp_platform.results.standing import descendants

UNCONFIRMED = "An unfinished sending, of which an object may have arrived"


@dataclass(frozen=True)
class Copy:
    at: datetime
    result_id: UUID
    kind: str
    """The kind of the result that it is a copy of."""
    route: Literal["sent", "downloaded"]
    what: str
    user: str
    left_as: str
    """Where the result stood then."""
    destination: str = ""
    sop_instance_uid: str = ""


def list_copies(user: User, result: Result) -> list[Copy]:
    """Newest first."""
    require(user, Action.VIEW, result.patient.department_id)
    kinds = {one.id: one.kind for one in (result, *descendants(result))}
    return sorted([*_sent(kinds), *_downloaded(kinds)], key=lambda copy: copy.at, reverse=True)


def _sent(kinds: dict[UUID, str]) -> Iterator[Copy]:
    """With the sendings that broke off, since an object can arrive although its confirmation does not."""
    sendings = Sending.objects.filter(result_id__in=kinds, job__attempt__gt=0)
    for one in sendings.select_related("job", "destination", "requested_by").prefetch_related("files"):
        name, by = one.destination.name, str(one.requested_by)
        copy = Copy(one.created_at, one.result_id, kinds[one.result_id], "sent", UNCONFIRMED, by, "accepted", name)
        if one.job.state != JobState.SUCCEEDED:
            yield copy
        for file in one.files.all():
            where = f"{name} ({file.endpoint})"
            yield replace(
                copy, at=file.created_at, what=file.kind, destination=where, sop_instance_uid=file.sop_instance_uid
            )


def _downloaded(kinds: dict[UUID, str]) -> Iterator[Copy]:
    for one in Export.objects.filter(result_id__in=kinds).select_related("user"):
        yield Copy(
            one.created_at, one.result_id, kinds[one.result_id], "downloaded", "DICOM", str(one.user), one.marked_as
        )
    # Filtered here, because a database may prefer the index on kind, which spans every patient.
    for event in Event.objects.filter(subject_id__in=kinds).select_related("actor"):
        if event.kind in (EventKind.DOWNLOADED, EventKind.REPORTED) and (key := event.subject_id):
            what, state = event.details.get("file", ""), event.details.get("review_state", "")
            yield Copy(event.time, key, kinds[key], "downloaded", what, str(event.actor), state)
