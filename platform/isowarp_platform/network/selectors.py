from datetime import date
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from isowarp_platform.accounts.access import Action, department_ids, require
from isowarp_platform.accounts.models import User
from isowarp_platform.network.models import Caller, Destination, Sending
from isowarp_platform.periods import within
from isowarp_platform.results.models import Result
from isowarp_platform.results.selectors import matching_patient
from isowarp_platform.searching import equal_to


def list_callers(user: User) -> QuerySet[Caller]:
    """Those of the departments that the user manages."""
    require(user, Action.MANAGE)
    return _managed_callers(user)


def get_caller(user: User, caller_id: UUID) -> Caller:
    return get_object_or_404(_managed_callers(user), id=caller_id)


def list_destinations(user: User, *, department_id: UUID | None = None) -> QuerySet[Destination]:
    """Every member sees their departments' destinations, to choose one."""
    destinations = Destination.objects.filter(removed=False, department_id__in=department_ids(user))
    destinations = destinations.filter(equal_to(department_id=department_id))
    return destinations.select_related("department").order_by("department__name", "name")


def get_destination(user: User, destination_id: UUID) -> Destination:
    return get_object_or_404(list_destinations(user), id=destination_id)


def list_sendings(
    user: User,
    result: Result | None = None,
    *,
    search: str = "",
    state: str = "",
    destination_id: UUID | None = None,
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[Sending]:
    """Newest first, with `result`, `destination`, `requested_by`, `job` and the confirmed `files`."""
    sendings = Sending.objects.filter(job__department_id__in=department_ids(user))
    sendings = sendings.filter(matching_patient(user, search, "job__"), within("created_at", since, until))
    sendings = sendings.filter(equal_to(result=result, job__state=state, destination_id=destination_id))
    related = sendings.select_related("destination", "requested_by", "job").prefetch_related("files", "result__patient")
    return related.order_by("-created_at", "id")


def get_sending(user: User, sending_id: UUID) -> Sending:
    return get_object_or_404(list_sendings(user), id=sending_id)


def _managed_callers(user: User) -> QuerySet[Caller]:
    callers = Caller.objects.filter(removed=False, department_id__in=department_ids(user, Action.MANAGE))
    return callers.select_related("department").order_by("department__name", "name")
