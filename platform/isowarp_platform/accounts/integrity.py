"""Checks that nobody got a role, and no patient went, past the audit trail."""

from collections import defaultdict
from collections.abc import Iterator
from uuid import UUID

from isowarp_platform.accounts.models import Erasure, Membership
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.audit.selectors import unerased_events
from isowarp_platform.patients.models import Patient


def problems() -> Iterator[str]:
    changes = Event.objects.filter(kind=EventKind.ROLES_CHANGED).order_by("sequence")
    recorded = {(event.subject_id, event.department_id): set(event.details.get("after", [])) for event in changes}
    held: dict[tuple[UUID | None, UUID | None], set[str]] = defaultdict(set)
    for one in Membership.objects.all():
        held[one.user_id, one.department_id].add(one.role)
    for user_id in sorted({str(key[0]) for key in {*held, *recorded} if held[key] != recorded.get(key, set())}):
        yield f"The roles of user {user_id} are not what the audit trail recorded."
    filed = unerased_events().filter(kind=EventKind.FILES_ARCHIVED).exclude(patient_id__in=Patient.objects.values("id"))
    for patient_id in filed.values_list("patient_id", flat=True).distinct():
        yield f"Patient {patient_id} is missing, and the audit trail records no erasure."
    for erasure in Erasure.objects.filter(purged=False):
        yield f"Erasure {erasure.id} was interrupted; a worker finishes it when it starts."
