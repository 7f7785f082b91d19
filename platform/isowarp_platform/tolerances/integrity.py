"""Checks the tolerance profiles against what the audit trail recorded."""

from collections.abc import Iterator

from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.tolerances.models import Profile


def problems() -> Iterator[str]:
    changes = Event.objects.filter(kind=EventKind.TOLERANCES_CHANGED)
    recorded = {(event.subject_id, event.details.get("sha256")) for event in changes}
    stored = {(profile.id, profile.sha256) for profile in Profile.objects.all()}
    for key in sorted({str(key) for key, _ in recorded ^ stored}):
        yield f"Tolerance profile {key} is not what the audit trail recorded."
