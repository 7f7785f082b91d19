from collections.abc import Iterator

from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.calibrations.models import Calibration


def problems() -> Iterator[str]:
    """Calibrations that are not as the audit trail last saw them."""
    events = Event.objects.filter(kind__in=[EventKind.CALIBRATION_ACTIVATED, EventKind.CALIBRATION_DEACTIVATED])
    recorded = {
        event.subject_id: (event.details.get("sha256"), event.kind == EventKind.CALIBRATION_ACTIVATED)
        for event in events.order_by("sequence")
    }
    for row in Calibration.objects.all():
        if recorded.pop(row.id, None) != (row.sha256, row.is_active):
            yield f"The {row} was changed, or switched on or off, without an audit event."
    for missing in recorded:
        yield f"The calibration {missing} was deleted."
