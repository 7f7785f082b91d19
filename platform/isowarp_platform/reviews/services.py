from collections.abc import Sequence
from uuid import UUID

from django.db import transaction

from isowarp.errors import InputError
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.entity import StaleError
from isowarp_platform.notices.services import tell_of_decision
from isowarp_platform.results.models import Result, ReviewState
from isowarp_platform.results.services import checked_words, record_result
from isowarp_platform.results.standing import check_signed, settle
from isowarp_platform.reviews.models import Comment, Countersignature, Decision, Level, Policy, SecondSignature, Verdict
from isowarp_platform.reviews.selectors import policy_of, why_not_signer
from isowarp_platform.reviews.terms import MAX_COMMENT_LENGTH, Terms, completed, why_not_acceptable

EVENTS: dict[str, EventKind] = {
    Verdict.ACCEPTED: EventKind.RESULT_ACCEPTED,
    Verdict.REJECTED: EventKind.RESULT_REJECTED,
    Verdict.WITHDRAWN: EventKind.RESULT_WITHDRAWN,
}
MAX_COMMENTS = 1_000
MOVED_ON = "Another decision on this result came in meanwhile; read it before you decide."


@transaction.atomic
def decide(
    *,
    user: User,
    result: Result,
    verdict: str,
    comment: str = "",
    supersedes: UUID | None = None,
    level: int | None = None,
    permitted_uses: Sequence[str] | None = None,
    override_reason: str = "",
    accepted_parts: Sequence[str] | None = None,
) -> Decision:
    """Accept or reject a result, or withdraw its acceptance. The last two need a comment, and take no terms.

    `supersedes` is the ID of the standing decision that the reviewer saw, if there was one. When another has come in
    since, this raises `StaleError`, so that nobody overrules a decision that they have not read.
    """
    require(user, Action.DECIDE, result.patient.department_id)
    comment = checked_words(comment, "comment", MAX_COMMENT_LENGTH)
    if verdict not in EVENTS:
        raise InputError(f"The verdict must be one of {', '.join(EVENTS)}.")
    if level is not None and level not in Level.values:
        raise InputError("The accuracy level must be 0, 1, 2, 3 or 4.")
    if verdict != Verdict.ACCEPTED and not comment:
        raise InputError(f"Say in the comment why the result is {verdict}.")
    standing = _locked_decision(result, supersedes)
    decision = Decision(
        result=result,
        number=standing.number + 1 if standing else 1,
        reviewer=user,
        verdict=str(verdict),
        comment=comment,
        result_sha256=result.sha256,
        permitted_uses=[],
    )
    terms = Terms(level, permitted_uses, override_reason, accepted_parts)
    if verdict == Verdict.ACCEPTED:
        _set_terms(decision, terms)
    elif permitted_uses or override_reason or accepted_parts or level not in (None, Level.UNUSABLE):
        raise InputError("Only an acceptance has a level below 4, permitted uses, an override or accepted structures.")
    elif verdict == Verdict.REJECTED:
        decision.level = Level.UNUSABLE.value
    elif not standing or standing.verdict != Verdict.ACCEPTED:
        raise InputError("Only an acceptance can be withdrawn.")
    decision.save()
    flagged = settle(result)
    record_result(
        EVENTS[verdict],
        result,
        actor=user,
        decision=str(decision.id),
        decision_sha256=decision.sha256,
        **({"flagged": [str(one.id) for one in flagged]} if flagged else {}),
    )
    tell_of_decision(result, actor=user, flagged=flagged, narrowed=bool(standing and decision.narrows(standing)))
    return decision


@transaction.atomic
def countersign(*, user: User, result: Result, decision_id: UUID | None, comment: str = "") -> Countersignature:
    """Agree with the acceptance that stands. A reviewer who disagrees supersedes it instead."""
    require(user, Action.DECIDE, result.patient.department_id)
    comment = checked_words(comment, "comment", MAX_COMMENT_LENGTH)
    decision = _locked_decision(result, decision_id)
    if not decision or decision.review_state != ReviewState.AWAITING_SECOND:
        raise StaleError("The result is not waiting for a second signature.")
    if decision.reviewer_id == user.id:
        raise InputError("The second signature must be another reviewer's.")
    check_signed(result)
    if why := why_not_signer(user, result) or why_not_acceptable(result):
        raise InputError(why)
    second = Countersignature.objects.create(
        decision=decision, reviewer=user, comment=comment, decision_sha256=decision.sha256
    )
    flagged = settle(result)
    details = {"countersignature": str(second.id), "countersignature_sha256": second.sha256}
    record_result(EventKind.RESULT_COUNTERSIGNED, result, actor=user, **details)
    tell_of_decision(result, actor=user, flagged=flagged)
    return second


@transaction.atomic
def add_comment(*, user: User, result: Result, text: str) -> Comment:
    """Whoever can ask for results can discuss them. A comment decides nothing."""
    require(user, Action.REGISTER, result.patient.department_id)
    if not (text := checked_words(text, "comment", MAX_COMMENT_LENGTH)):
        raise InputError("The comment is empty.")
    if result.comments.count() >= MAX_COMMENTS:
        raise InputError(f"A result takes at most {MAX_COMMENTS:,} comments.")
    comment = Comment.objects.create(result=result, author=user, text=text)
    record_result(EventKind.COMMENTED, result, actor=user, comment=str(comment.id), comment_sha256=comment.sha256)
    return comment


@transaction.atomic
def set_policy(*, user: User | None, department: Department, self_review: bool, second_signature: str) -> Policy:
    """It applies to decisions from now on. One that waits for its second signature keeps waiting."""
    require(user, Action.MANAGE, department.id)
    if second_signature not in SecondSignature.values:
        raise InputError(f"The second signature must be one of {', '.join(SecondSignature.values)}.")
    department.lock()
    policy = policy_of(department.id)
    if (policy.self_review, policy.second_signature) != (self_review, second_signature):
        before = policy.record
        policy.self_review, policy.second_signature = self_review, str(second_signature)
        policy.save()
        record(
            EventKind.POLICY_CHANGED,
            actor=user,
            department_id=department.id,
            subject=policy,
            before=before,
            after=policy.record,
        )
    return policy


def _locked_decision(result: Result, seen: UUID | None) -> Decision | None:
    """The one that stands. The lock is the department's, since a decision reaches all that derives from the result."""
    result.patient.department.lock()
    result.lock()
    standing = result.decisions.first()
    if (standing.id if standing else None) != seen:
        raise StaleError(MOVED_ON)
    return standing


def _set_terms(decision: Decision, terms: Terms) -> None:
    result = decision.result
    if why := why_not_signer(decision.reviewer, result):
        raise InputError(why)
    terms = completed(result, terms)
    decision.level = None if terms.level is None else int(terms.level)
    decision.permitted_uses, decision.override_reason = terms.permitted_uses, terms.override_reason
    decision.rejected_parts = [part for part in result.parts if part not in (terms.accepted_parts or ())]
    rule = policy_of(result.patient.department_id).second_signature
    decision.needs_second = rule == SecondSignature.ALWAYS or (
        rule == SecondSignature.OVERRIDES and bool(terms.override_reason)
    )
