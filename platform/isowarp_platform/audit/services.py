from datetime import timedelta
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from isowarp_platform.accounts.access import Action, department_ids
from isowarp_platform.accounts.models import Membership, User
from isowarp_platform.audit.chain import link_hash
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.audit.noticing import account_for
from isowarp_platform.entity import Entity

if TYPE_CHECKING:
    from isowarp_platform.patients.models import Patient

Detail = str | int | list[str] | None
SAME_VISIT = timedelta(minutes=5)
CHAIN_LOCK = 0x150_3A29


@transaction.atomic(savepoint=False)
def record(
    kind: EventKind,
    *,
    actor: User | None,
    department_id: UUID | None,
    subject: Entity | None,
    patient_id: UUID | None = None,
    **details: Detail,
) -> Event:
    """Append an event in the caller's transaction. Details are IDs, hashes, counts and fixed words, never prose."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [CHAIN_LOCK])
    sequence, previous_hash = Event.objects.order_by("sequence").values_list("sequence", "hash").last() or (0, "")
    event = Event(
        sequence=sequence + 1,
        time=timezone.now(),
        kind=kind.value,
        actor_id=actor.id if actor else None,
        department_id=department_id,
        patient_id=patient_id,
        subject_type=str(subject._meta.model_name) if subject else "",
        subject_id=subject.id if subject else None,
        details=details,
    )
    event.hash = link_hash(event, previous_hash)
    event.save(force_insert=True)
    account_for(patient_id)
    return event


@transaction.atomic
def record_for_account(kind: EventKind, *, actor: User | None, account: User | None, **details: Detail) -> None:
    """Tell each of the account's departments. With no known account or department, every auditor sees the event."""
    held = Membership.objects.filter(user=account).values_list("department_id", flat=True) if account else []
    departments: list[UUID | None] = [*sorted(set(held))]
    for department_id in departments or [None]:
        record(kind, actor=actor, department_id=department_id, subject=account, patient_id=None, **details)


def record_view(*, user: User, patient: "Patient", subject: Entity | None = None) -> None:
    """Note that a user looked at a patient, or at something of theirs. Looking again within minutes is one visit."""
    subject = subject or patient
    account_for(patient.id)
    if not recent_events(EventKind.VIEWED, subject_id=subject.id, actor=user).exists():
        record(
            EventKind.VIEWED, actor=user, department_id=patient.department_id, patient_id=patient.id, subject=subject
        )


@transaction.atomic
def record_export(
    *, user: User, table: str, format: str, whose: QuerySet[Any, tuple[Any, Any]], rows: int | None = None
) -> None:
    """Tell each department whose history or trail may be in the file.

    `whose` is each row's department and patient. A file that holds only one patient goes into their own trail.
    """
    patients = dict(found) if len(found := whose.order_by().distinct()[:2]) == 1 else {}
    details: dict[str, Detail] = {"table": table, "format": str(format)} | ({} if rows is None else {"rows": rows})
    for department_id in set(department_ids(user, Action.AUDIT).values_list("department_id", flat=True)):
        record(
            EventKind.LIST_EXPORTED,
            actor=user,
            department_id=department_id,
            subject=user,
            patient_id=patients.get(department_id),
            **details,
        )


def recent_events(kind: EventKind, **lookups: object) -> QuerySet[Event]:
    """Those that a new one would repeat. One of the lookups must be on `subject_id`, for its index."""
    return Event.objects.filter(kind=kind, time__gt=timezone.now() - SAME_VISIT, **lookups)
