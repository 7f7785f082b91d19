"""Where the patient lies in X-rays."""

from typing import Any
from uuid import UUID

from django.http import FileResponse, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from isowarp.errors import InputError
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.audit.services import record_view
from isowarp_platform.results.models import Result
from isowarp_platform.xrays.selectors import get_location, layer_path
from isowarp_platform.xrays.services import request_location, request_rerun
from isowarp_web.forms.xrays import LocationForm, NudgeForm
from isowarp_web.measurements import evidence
from isowarp_web.poses import xray_edges
from isowarp_web.views.requests import Request, patient_to_work_on, showing_refusal
from isowarp_web.views.results import review


def new_location(request: Request, patient_id: UUID) -> HttpResponse:
    patient = patient_to_work_on(request, patient_id)
    form = LocationForm(request, patient)
    if form.is_valid():
        with showing_refusal(request, form):
            return redirect("location", request_location(user=request.user, **form.arguments()).id)
    return render(request, "isowarp/new_location.html", {"patient": patient, "form": form})


def location(request: Request, location_id: UUID) -> HttpResponse:
    return review(request, get_location(request.user, location_id), _describe)


@require_GET
def layer(request: Request, location_id: UUID, layer: str) -> FileResponse:
    found = get_location(request.user, location_id)
    path = layer_path(found, layer)
    record_view(user=request.user, patient=found.patient, subject=found.result)
    return FileResponse(path.open("rb"))


@require_POST
def rerun(request: Request, location_id: UUID) -> HttpResponse:
    found, form = get_location(request.user, location_id), NudgeForm(request.POST)
    require(request.user, Action.REGISTER, found.patient.department_id)
    with showing_refusal(request):
        if not form.is_valid():
            raise InputError("Each part of a nudge must be a number.")
        found = request_rerun(user=request.user, location=found, **form.arguments())
    return redirect("location", found.id)


def _describe(result: Result) -> dict[str, Any]:
    return {
        "pose": result.details,
        "evidence": {"measurements": evidence(result.measurements)},
        "edges": xray_edges(result),
        "nudge": NudgeForm(),
    }
