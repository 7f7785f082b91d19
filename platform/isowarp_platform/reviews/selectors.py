from uuid import UUID

from django.db.models import QuerySet

from isowarp_platform.accounts.access import department_ids
from isowarp_platform.accounts.models import User
from isowarp_platform.results.models import Result
from isowarp_platform.reviews.models import Comment, Decision, Policy


def list_decisions(user: User, result: Result) -> QuerySet[Decision]:
    """Newest first, so the first is the one that stands."""
    decisions = result.decisions.filter(result__patient__department_id__in=department_ids(user))
    return decisions.select_related("reviewer", "countersignature__reviewer")


def list_comments(user: User, result: Result) -> QuerySet[Comment]:
    """Oldest first."""
    comments = result.comments.filter(result__patient__department_id__in=department_ids(user))
    return comments.select_related("author").order_by("created_at")


def policy_of(department_id: UUID) -> Policy:
    return Policy.objects.filter(department_id=department_id).first() or Policy(department_id=department_id)


def why_not_signer(user: User, result: Result) -> str:
    """Empty if this reviewer may put their name to an acceptance. Anyone may reject their own work."""
    if result.job.requested_by_id == user.id and not policy_of(result.patient.department_id).self_review:
        return "You requested this result, so another reviewer must accept it."
    return ""
