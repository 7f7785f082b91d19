"""Everywhere that a result, or anything derived from it, has gone: the list to work through after a withdrawal."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import UUID

from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.network.models import SentFile
from isowarp_platform.results.models import Export, Result
from isowarp_platform.results.standing import descendants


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
    sent = SentFile.objects.filter(sending__result_id__in=kinds)
    copies = [
        Copy(
            file.created_at,
            file.sending.result_id,
            kinds[file.sending.result_id],
            "sent",
            file.kind,
            str(file.sending.requested_by),
            "accepted",
            f"{file.sending.destination.name} ({file.endpoint})",
            file.sop_instance_uid,
        )
        for file in sent.select_related("sending__destination", "sending__requested_by")
    ]
    copies += [
        Copy(one.created_at, one.result_id, kinds[one.result_id], "downloaded", "DICOM", str(one.user), one.marked_as)
        for one in Export.objects.filter(result_id__in=kinds).select_related("user")
    ]
    # Filtered here, because a database may prefer the index on kind, which spans every patient.
    for event in Event.objects.filter(subject_id__in=kinds).select_related("actor"):
        if event.kind in (EventKind.DOWNLOADED, EventKind.REPORTED) and (key := event.subject_id):
            what, state = event.details.get("file", ""), event.details.get("review_state", "")
            copies.append(Copy(event.time, key, kinds[key], "downloaded", what, str(event.actor), state))
    return sorted(copies, key=lambda copy: copy.at, reverse=True)
