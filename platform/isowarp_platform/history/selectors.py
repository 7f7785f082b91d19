"""The acceptance history: every decision, with what the software had proposed."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from isowarp_platform.accounts.access import Action, department_ids, require
from isowarp_platform.accounts.models import User
from isowarp_platform.patients.selectors import list_patients
from isowarp_platform.periods import within
from isowarp_platform.results.models import UNACCEPTED, Result
from isowarp_platform.reviews.models import Decision

OVERRIDE = "override"
"""As a verdict to filter by: accepted against a failing proposal."""
SUPERSEDED = Exists(Decision.objects.filter(result=OuterRef("result"), number__gt=OuterRef("number")))
SECONDS_IN_AN_HOUR = 3600


@dataclass(frozen=True)
class Entry:
    """One decision. These are the columns of the exports, and the members that the API gives."""

    decided_at: datetime
    patient: str
    patient_dicom_id: str
    department: str
    kind: str
    method: str
    intended_use: str
    accuracy_mm: float | None
    proposed_verdict: str
    predicted_error_mm: float | None
    verdict: str
    level: int | None
    permitted_uses: list[str]
    rejected_parts: list[str]
    override_reason: str
    comment: str
    reviewer: str
    reviewer_username: str
    needs_second: bool
    second_reviewer: str
    second_reviewer_username: str
    second_signed_at: datetime | None
    superseded: bool
    flagged: bool
    """The acceptance stands, but something that the result came through no longer supports it."""
    requested_by: str
    turnaround_h: float
    software_version: str
    versions: dict[str, object]
    number: int
    decision_id: UUID
    result_id: UUID
    job_id: UUID
    patient_id: UUID
    reviewer_id: UUID
    result_sha256: str
    decision_sha256: str


def list_decisions(
    user: User,
    *,
    search: str = "",
    patient_id: UUID | None = None,
    reviewer_id: UUID | None = None,
    department_id: UUID | None = None,
    kind: str = "",
    method: str = "",
    verdict: str = "",
    proposed_verdict: str = "",
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[Decision]:
    """Newest first. A reviewer's include those that they countersigned. Give a page of their IDs to `describe`."""
    require(user, Action.AUDIT)
    patients = list_patients(user, search=search).filter(department_id__in=department_ids(user, Action.AUDIT))
    patients = patients.filter(id=patient_id) if patient_id else patients
    patients = patients.filter(department_id=department_id) if department_id else patients
    decisions = Decision.objects.filter(within("created_at", since, until), result__patient__in=patients.values("id"))
    exact = {
        "result__kind": kind,
        "result__method": method,
        "result__proposed_verdict": proposed_verdict,
    }
    decisions = decisions.filter(**{field: value for field, value in exact.items() if value})
    if verdict:
        decisions = decisions.exclude(override_reason="") if verdict == OVERRIDE else decisions.filter(verdict=verdict)
    if reviewer_id:
        decisions = decisions.filter(Q(reviewer_id=reviewer_id) | Q(countersignature__reviewer_id=reviewer_id))
    return decisions.order_by("-created_at")


def list_methods() -> list[str]:
    """Those in use on this installation. They are the product's own names, so they tell nothing of a department."""
    return list(Result.objects.exclude(method="").order_by("method").values_list("method", flat=True).distinct())


def describe(ids: Iterable[UUID | str]) -> list[Entry]:
    """In one query. A decision that was erased meanwhile is left out."""
    keys = [UUID(str(key)) for key in ids]
    people = ("reviewer", "countersignature__reviewer", "result__job__requested_by")
    whole = Decision.objects.select_related(*people, "result__patient__department").annotate(superseded=SUPERSEDED)
    found = whole.defer("result__measurements", "result__details", "result__settings").in_bulk(keys)
    return [_entry(found[key], superseded=found[key].superseded) for key in keys if key in found]


def _entry(decision: Decision, *, superseded: bool) -> Entry:
    result, patient, second = decision.result, decision.result.patient, decision.second
    return Entry(
        decided_at=decision.created_at,
        patient=patient.display_name,
        patient_dicom_id=patient.dicom_id,
        department=patient.department.name,
        kind=result.kind,
        method=result.method,
        intended_use=result.intended_use,
        accuracy_mm=result.accuracy_mm,
        proposed_verdict=result.proposed_verdict,
        predicted_error_mm=result.predicted_error_mm,
        verdict=decision.verdict,
        level=decision.level,
        permitted_uses=decision.uses,
        rejected_parts=decision.rejected_parts,
        override_reason=decision.override_reason,
        comment=decision.comment,
        reviewer=str(decision.reviewer),
        reviewer_username=decision.reviewer.username,
        needs_second=decision.needs_second,
        second_reviewer=str(second.reviewer) if second else "",
        second_reviewer_username=second.reviewer.username if second else "",
        second_signed_at=second.created_at if second else None,
        superseded=superseded,
        flagged=not superseded and result.standing == UNACCEPTED,
        requested_by=str(result.job.requested_by or ""),
        turnaround_h=round((decision.created_at - result.created_at).total_seconds() / SECONDS_IN_AN_HOUR, 4),
        software_version=result.software_version,
        versions=result.versions,
        number=decision.number,
        decision_id=decision.id,
        result_id=result.id,
        job_id=result.job_id,
        patient_id=patient.id,
        reviewer_id=decision.reviewer_id,
        result_sha256=decision.result_sha256,
        decision_sha256=decision.sha256,
    )
