"""Results of every kind in one list, and what needs someone's attention."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import reduce
from operator import or_
from typing import TypeVar
from uuid import UUID

from django.db.models import Case, Count, Exists, Model, OuterRef, Q, QuerySet, When
from django.utils import timezone

from isowarp_platform.accounts.access import Action, department_ids
from isowarp_platform.accounts.models import User
from isowarp_platform.jobs.models import ACTIVE, Job, JobState
from isowarp_platform.network.models import Sending
from isowarp_platform.network.selectors import list_sendings
from isowarp_platform.patients.models import Conflict, Upload
from isowarp_platform.patients.selectors import list_conflicts, list_uploads
from isowarp_platform.periods import within
from isowarp_platform.protocols.models import Run
from isowarp_platform.protocols.selectors import list_runs
from isowarp_platform.radiotherapy.models import RtObject
from isowarp_platform.radiotherapy.selectors import list_rt_objects
from isowarp_platform.results.computations import computation_models, computations_of
from isowarp_platform.results.models import WAITING, Computation, ProposedVerdict, Result, ReviewState
from isowarp_platform.results.selectors import has_standing, list_results, matching_patient
from isowarp_platform.reviews.models import Decision, Policy
from isowarp_platform.searching import equal_to

Row = TypeVar("Row", bound=Model)

RECENT = timedelta(days=7)
STOPPED = (JobState.FAILED, JobState.CANCELLED)
SHOWN = 10
NO_VERDICT = "none"
MOST_DOUBTFUL_FIRST = (ProposedVerdict.FAIL.value, ProposedVerdict.REVIEW.value, "", ProposedVerdict.PASS.value)
BULKY = ("details", "measurements", "settings", "input_hashes", "file_hashes")


@dataclass(frozen=True)
class Worklist:
    """All but the results that wait for review, which `list_waiting` gives. Each list holds its first `SHOWN`."""

    verdict_counts: dict[str, int]
    """Of the results that wait, most doubtful first."""
    active: list[Computation]
    stopped: list[Computation]
    """Failed or cancelled in the last week."""
    decided: list[Computation]
    """Decided in the last week, latest decision first."""
    flagged: list[Computation]
    """Accepted, but something that they came through no longer supports them."""
    active_uploads: list[Upload]
    stopped_uploads: list[Upload]
    conflicts: list[Conflict]
    """Those that the user may resolve."""
    regs_needing_roles: list[RtObject]
    """Uploaded REGs that the user may import, by naming their fixed and moving volume."""
    failed_sendings: list[Sending]
    """Those of the last week whose result has not been sent there again since."""
    held_runs: list[Run]
    """Protocols that could not go on, for series of the last week."""


def list_result_jobs(
    user: User,
    *,
    patient_id: UUID | None = None,
    search: str = "",
    kind: str = "",
    state: str = "",
    verdict: str = "",
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[Job]:
    """The jobs that give results, newest first. `state` is a `Computation.state`. See `computations_of`."""
    requested = (Q(Exists(model._default_manager.filter(job=OuterRef("id")))) for model in computation_models())
    jobs = Job.objects.filter(reduce(or_, requested), department_id__in=department_ids(user))
    jobs = jobs.filter(
        matching_patient(user, search), within("created_at", since, until), _has_verdict(verdict, "result__")
    )
    jobs = jobs.filter(equal_to(patient_id=patient_id, kind=kind))
    if state:
        jobs = jobs.filter(Q(state=state) if state in JobState.values else has_standing(state, "result__"))
    return jobs.order_by("-created_at", "id")


def list_waiting(
    user: User, *, search: str = "", kind: str = "", verdict: str = "", order: str = ""
) -> QuerySet[Result]:
    """The results that wait for a signature, longest wait first, or with `order="verdict"` the most doubtful first."""
    waiting = list_results(user, search=search, kind=kind).select_related(None).prefetch_related(None)
    waiting = waiting.filter(_has_verdict(verdict), review_state__in=WAITING, undermined=False)
    doubt = Case(*(When(proposed_verdict=one, then=rank) for rank, one in enumerate(MOST_DOUBTFUL_FIRST)))
    return waiting.order_by(*([doubt] if order == "verdict" else []), "created_at", "id")


def next_case(user: User, after: Result | None, **filters: str) -> Result | None:
    """The next waiting result that this reviewer could sign, going round `list_waiting` with those filters."""
    lenient = Policy.objects.filter(self_review=True).values("department_id")
    signed = Decision.objects.filter(result=OuterRef("id"))
    first_signer = Exists(signed.filter(reviewer=user).exclude(Exists(_later_decisions())))
    cases = (
        list_waiting(user, **filters)
        .filter(patient__department_id__in=department_ids(user, Action.DECIDE))
        .exclude(Q(job__requested_by=user) & ~Q(job__department_id__in=lenient))
        .exclude(first_signer, review_state=ReviewState.AWAITING_SECOND)
    )
    if after is None:
        return cases.first()
    later = Q(created_at__gt=after.created_at) | Q(created_at=after.created_at, id__gt=after.id)
    if filters.get("order") == "verdict":
        less_doubtful = MOST_DOUBTFUL_FIRST[MOST_DOUBTFUL_FIRST.index(after.proposed_verdict) + 1 :]
        later = later & Q(proposed_verdict=after.proposed_verdict) | Q(proposed_verdict__in=less_doubtful)
    return cases.filter(later).first() or cases.exclude(id=after.id).first()


def computations_for(job_ids: Iterable[UUID]) -> list[Computation]:
    """The rows of a list, for a page of jobs that a selector gave. They are fetched apart, so that sorting is light."""
    wanted = list(job_ids)
    jobs = Job.objects.select_related("result", "requested_by").defer(*(f"result__{name}" for name in BULKY))
    found = jobs.in_bulk(wanted)
    return computations_of(found[key] for key in wanted if key in found)


def get_worklist(user: User) -> Worklist:
    jobs, uploads, since = list_result_jobs(user), list_uploads(user), timezone.now() - RECENT
    counts = dict(list_waiting(user).order_by().values_list("proposed_verdict").annotate(Count("id")))
    decisions = Decision.objects.filter(result__job__department_id__in=department_ids(user), created_at__gt=since)
    decided = decisions.exclude(Exists(_later_decisions())).order_by("-created_at")
    flagged = list_results(user).filter(undermined=True, review_state=ReviewState.ACCEPTED)
    groups = [
        list(ids[:SHOWN])
        for ids in (
            jobs.filter(state__in=ACTIVE).order_by("created_at").values_list("id", flat=True),
            jobs.filter(state__in=STOPPED, finished_at__gt=since).values_list("id", flat=True),
            decided.values_list("result__job_id", flat=True),
            flagged.values_list("job_id", flat=True),
        )
    ]
    rows = {row.job_id: row for row in computations_for(key for group in groups for key in group)}
    active, stopped, latest, undermined = ([rows[key] for key in group if key in rows] for group in groups)
    resent = Sending.objects.filter(
        result=OuterRef("result"), destination=OuterRef("destination"), created_at__gt=OuterRef("created_at")
    )
    failed = list_sendings(user, state=JobState.FAILED).filter(job__finished_at__gt=since)
    return Worklist(
        verdict_counts={one or NO_VERDICT: counts[one] for one in MOST_DOUBTFUL_FIRST if one in counts},
        active=active,
        stopped=stopped,
        decided=latest,
        flagged=undermined,
        active_uploads=_first(uploads.filter(job__state__in=ACTIVE)),
        stopped_uploads=_first(uploads.filter(job__state__in=STOPPED, job__finished_at__gt=since)),
        conflicts=_first(
            list_conflicts(user, unresolved=True).filter(upload__department_id__in=department_ids(user, Action.UPLOAD))
        ),
        regs_needing_roles=_first(
            list_rt_objects(user).filter(
                needs_roles=True, patient__department_id__in=department_ids(user, Action.REGISTER)
            )
        ),
        failed_sendings=_first(failed.filter(~Exists(resent))),
        held_runs=_first(list_runs(user, state="held").filter(created_at__gt=since)),
    )


def _first(rows: QuerySet[Row]) -> list[Row]:
    """These lists are mostly empty, and preparing their many joins takes far longer than finding that out."""
    return list(rows[:SHOWN]) if rows.exists() else []


def _has_verdict(verdict: str, path: str = "") -> Q:
    return Q(**{f"{path}proposed_verdict": "" if verdict == NO_VERDICT else verdict}) if verdict else Q()


def _later_decisions() -> QuerySet[Decision]:
    return Decision.objects.filter(result=OuterRef("result"), number__gt=OuterRef("number"))
