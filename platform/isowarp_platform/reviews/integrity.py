"""Checks results, and all that people signed or said of them, against what the audit trail recorded."""

from collections.abc import Iterable, Iterator

from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.selectors import unerased_events
from isowarp_platform.results.models import Export, Result
from isowarp_platform.results.standing import Position, position_of
from isowarp_platform.reviews.models import Comment, Countersignature, Decision, Policy
from isowarp_platform.reviews.services import EVENTS

SIGNED: dict[type[Decision | Countersignature | Comment | Export], list[EventKind]] = {
    Decision: list(EVENTS.values()),
    Countersignature: [EventKind.RESULT_COUNTERSIGNED],
    Comment: [EventKind.COMMENTED],
    Export: [EventKind.EXPORTED],
}
"""The events that vouch for each kind of row, under the model's name and that name with "_sha256"."""


def problems() -> Iterator[str]:
    for model, kinds in SIGNED.items():
        name = model.__name__.lower()
        events = unerased_events().filter(kind__in=kinds).values_list("details", flat=True)
        recorded = ((details.get(name), details.get(f"{name}_sha256")) for details in events.iterator())
        yield from _differences(model.__name__, ((row.id, row.sha256) for row in model.objects.iterator()), recorded)
    yield from _result_problems()
    changes = unerased_events().filter(kind=EventKind.POLICY_CHANGED).order_by("sequence")
    latest = {event.department_id: event.details.get("after") for event in changes}
    stored = ((policy.department_id, policy.record) for policy in Policy.objects.all())
    yield from _differences("The review policy of department", stored, latest.items())


def _result_problems() -> Iterator[str]:
    """A result's row must also agree with its decisions, which the trail vouches for."""
    stored = []
    related = ("decisions__countersignature", "sources__decisions__countersignature", "sources__sources")
    for result in Result.objects.prefetch_related(*related).iterator(chunk_size=500):
        signed = {sha256 for role, sha256 in result.input_hashes.items() if role.startswith("registration")}
        if signed != {source.sha256 for source in result.sources.all()}:
            yield f"The registrations that {result} came through were changed."
        mirrored = Position(result.review_state, result.undermined, result.permitted_uses)
        bound = all(decision.result_sha256 == result.sha256 for decision in result.decisions.all())
        stored.append((result.id, result.sha256 if bound and mirrored == position_of(result) else "changed"))
    events = unerased_events().filter(kind=EventKind.RESULT_STORED).values_list("subject_id", "details")
    yield from _differences("Result", stored, ((key, details.get("sha256")) for key, details in events.iterator()))


def _differences(
    noun: str, stored: Iterable[tuple[object, object]], recorded: Iterable[tuple[object, object]]
) -> Iterator[str]:
    ours, theirs = ({(str(key), value) for key, value in pairs} for pairs in (stored, recorded))
    for key in sorted({key for key, _ in ours ^ theirs}):
        yield f"{noun} {key} is not what the audit trail recorded."
