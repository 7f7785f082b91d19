"""Checks that no account, role or retention period changed, and no patient went, past the audit trail."""

from collections import defaultdict
from collections.abc import Iterator
from uuid import UUID

from isowarp_platform.accounts.models import Department, Erasure, Membership, User
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.audit.selectors import unerased_events
from isowarp_platform.patients.models import Patient


def problems() -> Iterator[str]:
    yield from _account_problems()
    yield from _erasure_problems()


def _account_problems() -> Iterator[str]:
    changes = _in_order(EventKind.ROLES_CHANGED)
    recorded = {(event.subject_id, event.department_id): set(event.details.get("after", [])) for event in changes}
    held: dict[tuple[UUID | None, UUID | None], set[str]] = defaultdict(set)
    for one in Membership.objects.all():
        held[one.user_id, one.department_id].add(one.role)
    for user_id in sorted({str(key[0]) for key in {*held, *recorded} if held[key] != recorded.get(key, set())}):
        yield f"The roles of user {user_id} are not what the audit trail recorded."
    switches = _in_order(EventKind.USER_ACTIVATED, EventKind.USER_DEACTIVATED)
    active = {event.subject_id: event.kind == EventKind.USER_ACTIVATED for event in switches}
    for user in User.objects.all():
        if user.is_active != active.get(user.id, True):
            yield f"User {user.id} was {'activated' if user.is_active else 'deactivated'} without an audit event."


def _erasure_problems() -> Iterator[str]:
    years = {event.subject_id: event.details["retention_years"] for event in _in_order(EventKind.DEPARTMENT_CHANGED)}
    for department_id, retention_years in Department.objects.values_list("id", "retention_years"):
        if retention_years != years.get(department_id, 0):
            yield f"The retention period of department {department_id} is not what the audit trail recorded."
    filed = unerased_events().filter(kind=EventKind.FILES_ARCHIVED).exclude(patient_id__in=Patient.objects.values("id"))
    for patient_id in filed.values_list("patient_id", flat=True).distinct():
        yield f"Patient {patient_id} is missing, and the audit trail records no erasure."
    for erasure in Erasure.objects.filter(purged=False):
        yield f"Erasure {erasure.id} was interrupted; a worker finishes it when it starts."


def _in_order(*kinds: EventKind) -> Iterator[Event]:
    return Event.objects.filter(kind__in=kinds).order_by("sequence").iterator()
