"""Puts every answer that drew on a patient's row in the trail, so that a new page or route cannot leave a gap."""

from collections import Counter
from typing import cast

from django.http import HttpRequest, HttpResponseBase

from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.noticing import noticing
from isowarp_platform.audit.services import recent_events, record, record_view
from isowarp_platform.middleware import Handler
from isowarp_platform.patients.models import Patient


def recording_views(get_response: Handler) -> Handler:
    def answer(request: HttpRequest) -> HttpResponseBase:
        with noticing() as noticed:
            response = get_response(request)
        if response.status_code == 200 and (patients := noticed.unrecorded) and (route := request.resolver_match):
            user = cast(User, getattr(request, "auth", request.user))
            if route.kwargs or _is_narrowed_to_a_patient(request):
                _record_visits(user, patients)
            else:
                _record_list(user, route.view_name, patients)
        return response

    return answer


def _is_narrowed_to_a_patient(request: HttpRequest) -> bool:
    return any(given.get(name) for given in (request.GET, request.POST) for name in ("patient", "patient_id"))


def _record_visits(user: User, patients: list[Patient]) -> None:
    visits = recent_events(EventKind.VIEWED, subject_id__in=[patient.id for patient in patients], actor=user)
    visited = set(visits.values_list("subject_id", flat=True))
    for patient in patients:
        if patient.id not in visited:
            record_view(user=user, patient=patient)


def _record_list(user: User, page: str, patients: list[Patient]) -> None:
    """One event for each department. One for each patient would bury those who were really opened."""
    lists = recent_events(EventKind.LISTED, subject_id=user.id, details__page=page)
    told = set(lists.values_list("department_id", flat=True))
    for department_id, count in Counter(patient.department_id for patient in patients).items():
        if department_id not in told:
            record(EventKind.LISTED, actor=user, department_id=department_id, subject=user, page=page, patients=count)
