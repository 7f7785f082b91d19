from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from isowarp.io.rt.structure_reading import MAX_STRUCTURES
from isowarp_platform.accounts.selectors import get_department
from isowarp_platform.rest import Request, StrictSchema
from isowarp_platform.results.api import ResultOut
from isowarp_platform.results.models import ProposedVerdict, Result, Use
from isowarp_platform.results.selectors import get_result
from isowarp_platform.results.standing import descendants
from isowarp_platform.reviews import selectors, services
from isowarp_platform.reviews.models import Comment, Countersignature, Decision, Policy, SecondSignature, Verdict
from isowarp_platform.reviews.whereabouts import Copy, list_copies
from isowarp_platform.worklist import list_waiting

router = Router(tags=["reviews"])


class NewDecision(StrictSchema):
    verdict: Verdict
    comment: str = ""
    supersedes: UUID | None = None
    level: int | None = Field(None, strict=True)
    permitted_uses: list[Use] | None = Field(None, max_length=len(Use))
    override_reason: str = ""
    accepted_parts: list[str] | None = Field(None, max_length=MAX_STRUCTURES)


class NewCountersignature(StrictSchema):
    decision_id: UUID
    comment: str = ""


class CountersignatureOut(Schema):
    id: UUID
    created_at: datetime
    reviewer_id: UUID
    reviewer: str = Field(alias="reviewer.username")
    comment: str
    decision_sha256: str
    sha256: str


class DecisionOut(Schema):
    id: UUID
    result_id: UUID
    number: int
    created_at: datetime
    reviewer_id: UUID
    reviewer: str = Field(alias="reviewer.username")
    verdict: Verdict
    comment: str
    result_sha256: str
    level: int | None
    permitted_uses: list[Use] = Field(alias="uses")
    override_reason: str
    accepted_parts: list[str]
    rejected_parts: list[str]
    needs_second: bool
    countersignature: CountersignatureOut | None = Field(alias="second")
    sha256: str


class NewComment(Schema):
    text: str


class CommentOut(Schema):
    id: UUID
    created_at: datetime
    author_id: UUID
    author: str = Field(alias="author.username")
    text: str


class WhereaboutsOut(Schema):
    derived: list[ResultOut]
    copies: list[Copy]


class PolicyIn(StrictSchema):
    self_review: bool
    second_signature: SecondSignature


class PolicyOut(Schema):
    department_id: UUID
    self_review: bool
    second_signature: SecondSignature


@router.get("/worklist", response=list[ResultOut])
@paginate
def list_worklist(request: Request, verdict: ProposedVerdict | None = None, kind: str = "") -> QuerySet[Result]:
    """The results that wait for a first or a second signature, longest wait first."""
    return list_waiting(request.auth, verdict=verdict or "", kind=kind).prefetch_related("sources")


@router.get("/results/{uuid:result_id}/decisions", response=list[DecisionOut])
@paginate
def list_decisions(request: Request, result_id: UUID) -> QuerySet[Decision]:
    """Newest first; the first one stands."""
    return selectors.list_decisions(request.auth, get_result(request.auth, result_id))


@router.post("/results/{uuid:result_id}/decisions", response={201: DecisionOut})
def decide(request: Request, result_id: UUID, body: NewDecision) -> Decision:
    """Accept, reject or withdraw. If a decision stands, `supersedes` must be its ID, or the answer is 409."""
    return services.decide(user=request.auth, result=get_result(request.auth, result_id), **body.model_dump())


@router.post("/results/{uuid:result_id}/countersignatures", response={201: CountersignatureOut})
def countersign(request: Request, result_id: UUID, body: NewCountersignature) -> Countersignature:
    """Give the second signature to the acceptance that stands."""
    return services.countersign(user=request.auth, result=get_result(request.auth, result_id), **body.model_dump())


@router.get("/results/{uuid:result_id}/comments", response=list[CommentOut])
@paginate
def list_comments(request: Request, result_id: UUID) -> QuerySet[Comment]:
    return selectors.list_comments(request.auth, get_result(request.auth, result_id))


@router.post("/results/{uuid:result_id}/comments", response={201: CommentOut})
def add_comment(request: Request, result_id: UUID, body: NewComment) -> Comment:
    return services.add_comment(user=request.auth, result=get_result(request.auth, result_id), text=body.text)


@router.get("/results/{uuid:result_id}/whereabouts", response=WhereaboutsOut)
def get_whereabouts(request: Request, result_id: UUID) -> dict[str, object]:
    """All that was derived from the result, and every sending and download of any of them."""
    result = get_result(request.auth, result_id)
    return {"derived": descendants(result), "copies": list_copies(request.auth, result)}


@router.get("/departments/{uuid:department_id}/review-policy", response=PolicyOut)
def get_policy(request: Request, department_id: UUID) -> Policy:
    return selectors.policy_of(get_department(request.auth, department_id).id)


@router.put("/departments/{uuid:department_id}/review-policy", response=PolicyOut)
def set_policy(request: Request, department_id: UUID, body: PolicyIn) -> Policy:
    department = get_department(request.auth, department_id)
    return services.set_policy(user=request.auth, department=department, **body.model_dump())
