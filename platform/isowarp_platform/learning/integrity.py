"""What `isowarp verify` checks of models, beyond their files: that rows still say what the audit trail recorded."""

from collections.abc import Iterator

from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.learning.models import Approval, ModelVersion


def problems() -> Iterator[str]:
    events = Event.objects.filter(kind__in=[EventKind.MODEL_STORED, EventKind.MODEL_DECIDED]).order_by("sequence")
    recorded: dict[object, list[str]] = {}
    for event in events:
        recorded.setdefault(event.subject_id, []).append(
            event.details.get("decision_sha256") or event.details["sha256"]
        )
    for model in ModelVersion.objects.defer("curves").prefetch_related("decisions"):
        decisions = list(model.decisions.all())
        held = [model.sha256] * bool(model.file_hashes) + [decision.sha256 for decision in reversed(decisions)]
        approval = decisions[0].verdict if decisions else Approval.UNREVIEWED
        if held != recorded.pop(model.id, []) or model.approval != approval:
            yield f"Model {model.id} or its decisions differ from what the audit trail recorded."
    for model_id in recorded:
        yield f"Model {model_id} is in the audit trail, and no longer in the database."
