from uuid import UUID

from django.db import transaction

from isowarp.errors import InputError
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.entity import StaleError
from isowarp_platform.results.models import REPLACED_INPUT, Result, ResultStatus, ReviewState
from isowarp_platform.results.services import checked_words, record_result
from isowarp_platform.results.standing import settle
from isowarp_platform.reviews.models import Decision, Verdict

MAX_COMMENT_LENGTH = 10_000
EVENTS: dict[str, EventKind] = {
    Verdict.ACCEPTED: EventKind.RESULT_ACCEPTED,
    Verdict.REJECTED: EventKind.RESULT_REJECTED,
}


@transaction.atomic
def decide(*, user: User, result: Result, verdict: str, comment: str = "", supersedes: UUID | None = None) -> Decision:
    """Accept or reject a result. A rejection needs a comment.

    `supersedes` is the ID of the standing decision that the reviewer saw, if there was one. When another has come in
    since, this raises `StaleError`, so that nobody overrules a decision that they have not read.
    """
    require(user, Action.DECIDE, result.patient.department_id)
    comment = checked_words(comment, "comment", MAX_COMMENT_LENGTH)
    if verdict not in EVENTS:
        raise InputError(f"The verdict must be one of {', '.join(EVENTS)}.")
    if verdict == Verdict.REJECTED and not comment:
        raise InputError("Say in the comment why the result is rejected.")
    result.lock()
    if verdict == Verdict.ACCEPTED and result.status != ResultStatus.SUCCEEDED:
        raise InputError("A result whose solver diverged cannot be accepted.")
    if verdict == Verdict.ACCEPTED and result.sources.exclude(review_state=ReviewState.ACCEPTED).exists():
        raise InputError("Every registration that this result came through must be accepted first.")
    if verdict == Verdict.ACCEPTED and result.rests_on_replaced_files():
        raise InputError(REPLACED_INPUT)
    standing = result.decisions.first()
    if (standing.id if standing else None) != supersedes:
        raise StaleError("Another decision on this result came in meanwhile; read it before you decide.")
    decision = Decision.objects.create(
        result=result,
        number=standing.number + 1 if standing else 1,
        reviewer=user,
        verdict=verdict,
        comment=comment,
        result_sha256=result.sha256,
    )
    settle(result)
    record_result(EVENTS[verdict], result, actor=user, decision=str(decision.id), decision_sha256=decision.sha256)
    return decision
