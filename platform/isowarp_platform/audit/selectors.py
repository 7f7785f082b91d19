from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from isowarp_platform.accounts.access import Action, department_ids, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.patients.selectors import list_patients
from isowarp_platform.reviews.models import Decision


@dataclass(frozen=True)
class Entry:
    """An event with its IDs turned into words. A name is empty where there is none, or it has been erased."""

    event: Event
    label: str
    actor: str
    department: str
    patient: str
    subject: str
    comment: str


def list_events(
    user: User,
    *,
    kind: str = "",
    actor_id: UUID | None = None,
    department_id: UUID | None = None,
    patient_id: UUID | None = None,
    search: str = "",
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[Event]:
    """Newest first. `search` matches patients and usernames; both dates are included. Give a page to `describe`."""
    require(user, Action.AUDIT)
    events = Event.objects.filter(Q(department_id__in=department_ids(user, Action.AUDIT)) | Q(department=None))
    exact = {"kind": kind, "actor_id": actor_id, "department_id": department_id, "patient_id": patient_id}
    events = events.filter(**{field: value for field, value in exact.items() if value})
    if search := search.strip():
        actors = User.objects.filter(Q(username__icontains=search) | Q(full_name__icontains=search))
        events = events.filter(Q(patient__in=list_patients(user, search=search).values("id")) | Q(actor__in=actors))
    if since:
        events = events.filter(time__gte=_midnight(since))
    if until and until < date.max:
        events = events.filter(time__lt=_midnight(until + timedelta(days=1)))
    return events.select_related("actor", "department", "patient").order_by("-sequence")


def describe(events: Iterable[Event]) -> list[Entry]:
    """Resolve a page of `list_events`, in at most two further queries."""
    events = list(events)
    accounts = User.objects.in_bulk({event.subject_id for event in events if event.subject_type == "user"})
    decisions = Decision.objects.in_bulk({event.details["decision"] for event in events if "decision" in event.details})
    comments = {str(key): decision.comment for key, decision in decisions.items()}
    return [
        Entry(
            event,
            label=event.get_kind_display(),
            actor=str(event.actor or ""),
            department=str(event.department or ""),
            patient=event.patient.label if event.patient else "",
            subject=str(accounts.get(event.subject_id, event.subject_type)),
            comment=comments.get(event.details.get("decision"), ""),
        )
        for event in events
    ]


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time.min, timezone.get_current_timezone())


def unerased_events() -> QuerySet[Event]:
    """The events whose subjects should still exist, for checking rows against the trail."""
    erased = Event.objects.filter(kind=EventKind.PATIENT_ERASED).values("patient_id")
    return Event.objects.filter(Q(patient=None) | ~Q(patient_id__in=erased))
