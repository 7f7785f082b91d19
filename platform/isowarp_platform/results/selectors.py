from typing import TypeVar
from uuid import UUID

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404

from isowarp_platform.accounts.access import department_ids
from isowarp_platform.accounts.models import User
from isowarp_platform.patients.selectors import list_patients
from isowarp_platform.results.models import REFUSED, UNACCEPTED, WAITING, Computation, Export, Result, ReviewState

Requested = TypeVar("Requested", bound=Computation)


def list_results(
    user: User, *, review_state: str = "", search: str = "", kind: str = "", verdict: str = ""
) -> QuerySet[Result]:
    """Newest first. `verdict` is the software's."""
    results = Result.objects.filter(matching_patient(user, search), patient__department_id__in=department_ids(user))
    wanted = {"review_state": review_state, "kind": kind, "proposed_verdict": verdict}
    results = results.filter(**{field: value for field, value in wanted.items() if value})
    return results.select_related("patient", "job").prefetch_related("sources").order_by("-created_at")


def get_result(user: User, result_id: UUID) -> Result:
    return get_object_or_404(list_results(user), id=result_id)


def list_exports(user: User, result: Result) -> QuerySet[Export]:
    """Its downloads as DICOM, newest first."""
    exports = Export.objects.filter(result=result, result__patient__department_id__in=department_ids(user))
    return exports.select_related("user").order_by("-created_at")


def visible_computations(
    requests: QuerySet[Requested], user: User, patient_id: UUID | None, state: str, search: str
) -> QuerySet[Requested]:
    """What the lists of each kind of request share."""
    requests = requests.filter(patient__department_id__in=department_ids(user))
    if patient_id:
        requests = requests.filter(patient_id=patient_id)
    if state:
        requests = requests.filter(Q(job__state=state) | has_standing(state, "job__result__"))
    requests = requests.filter(matching_patient(user, search))
    requests = requests.select_related("patient__department", "job__result", "job__requested_by")
    return requests.prefetch_related("job__result__sources").order_by("-created_at")


def has_standing(standing: str, path: str = "") -> Q:
    """`Result.standing` as a condition on results, or on rows that reach one by `path`, such as "job__result__"."""
    if standing == UNACCEPTED:
        return Q(**{f"{path}undermined": True, f"{path}review_state__in": [*WAITING, ReviewState.ACCEPTED]})
    in_state = Q(**{f"{path}review_state": standing})
    return in_state if standing in REFUSED else in_state & Q(**{f"{path}undermined": False})


def matching_patient(user: User, search: str, path: str = "") -> Q:
    """A condition on rows whose `patient` lies along `path`: every word must occur in the name or the ID."""
    return Q(**{f"{path}patient__in": list_patients(user, search=search).values("id")}) if search.strip() else Q()
