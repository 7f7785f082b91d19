from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from uuid import UUID

from django.db.models import Q, QuerySet

from isowarp_platform.accounts.access import Action, department_ids, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import NO_DEPARTMENT, SCOPE, Event, EventKind
from isowarp_platform.patients.selectors import list_patients
from isowarp_platform.periods import within
from isowarp_platform.reviews.models import Comment, Countersignature, Decision
from isowarp_platform.searching import equal_to

CHUNK_EVENTS = 500
WORDS = {
    "decision": (Decision, "comment"),
    "countersignature": (Countersignature, "comment"),
    "comment": (Comment, "text"),
}
"""The details that name a row with a person's words. Where an event has several, the last is its own."""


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
    """Newest first. `search` matches patients, and both dates are included. Give a page of it to `describe`."""
    require(user, Action.AUDIT)
    scopes = {NO_DEPARTMENT, *department_ids(user, Action.AUDIT).values_list("department_id", flat=True)}
    events = Event.objects.alias(scope=SCOPE).filter(
        within("time", since, until), scope__in=scopes & {UUID(str(department_id))} if department_id else scopes
    )
    events = events.filter(equal_to(kind=kind, actor_id=actor_id, patient_id=patient_id))
    if search := search.strip():
        events = events.filter(patient__in=list_patients(user, search=search).values("id"))
    # With joins instead, the database would sort every match before it took a page.
    return events.order_by("-sequence")


def describe(events: Iterable[Event]) -> list[Entry]:
    """Resolve a page of `list_events`, in a fixed number of queries."""
    events = list(events)
    named = Event.objects.select_related("actor", "department", "patient").in_bulk([one.sequence for one in events])
    accounts = User.objects.in_bulk({event.subject_id for event in events if event.subject_type == "user"})
    words: dict[str, str] = {}
    for detail, (model, field) in WORDS.items():
        keys = {event.details[detail] for event in events if detail in event.details}
        words |= {str(key): text for key, text in model._default_manager.filter(id__in=keys).values_list("id", field)}
    return [_entry(named[event.sequence], accounts, words) for event in events]


def describe_all(events: QuerySet[Event]) -> Iterator[Entry]:
    """For exports. Each chunk is a query of its own, so a slow download keeps no read open."""
    chunk = list(events[:CHUNK_EVENTS])
    while chunk:
        yield from describe(chunk)
        chunk = list(events.filter(sequence__lt=chunk[-1].sequence)[:CHUNK_EVENTS])


def chain_head(user: User) -> Event:
    """The newest event of any department. Show only its number, time and hash."""
    require(user, Action.AUDIT)
    return Event.objects.latest("sequence")


def unerased_events() -> QuerySet[Event]:
    """The events whose subjects should still exist, for checking rows against the trail."""
    erased = Event.objects.filter(kind=EventKind.PATIENT_ERASED).values("patient_id")
    return Event.objects.filter(Q(patient=None) | ~Q(patient_id__in=erased))


def _entry(event: Event, accounts: dict[UUID, User], words: dict[str, str]) -> Entry:
    said = [words.get(event.details[detail], "") for detail in WORDS if detail in event.details]
    account = accounts.get(event.subject_id) if event.subject_id else None
    return Entry(
        event,
        label=event.get_kind_display(),
        actor=str(event.actor or ""),
        department=str(event.department or ""),
        patient=event.patient.label if event.patient else "",
        subject=str(account or event.subject_type),
        comment=said[-1] if said else "",
    )
