from collections.abc import Container
from functools import partial
from typing import Any
from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from isowarp_platform.accounts.access import Action, require
from isowarp_platform.audit.services import record_view
from isowarp_platform.derivations.selectors import read_histograms
from isowarp_platform.patients.selectors import list_volumes
from isowarp_platform.radiotherapy.models import RtKind
from isowarp_platform.radiotherapy.selectors import get_rt_object, list_rt_objects
from isowarp_platform.registrations.guidance import Guidance
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.selectors import get_registration, list_alternatives
from isowarp_platform.registrations.services import import_registration, request_registration, rerun_registration
from isowarp_platform.results.models import Result
from isowarp_web.forms.registrations import ImportForm, RegistrationForm
from isowarp_web.forms.reruns import RerunForm
from isowarp_web.measurements import side_by_side
from isowarp_web.overlays import Overlays
from isowarp_web.views.charts import histogram_context
from isowarp_web.views.requests import Request, patient_to_work_on, showing_refusal
from isowarp_web.views.results import review

MOST_ALTERNATIVES = 20
CURVES_AT_FIRST = 8


def new_registration(request: Request, patient_id: UUID) -> HttpResponse:
    patient = patient_to_work_on(request, patient_id)
    form = RegistrationForm(request, list_volumes(request.user, patient), patient)
    if form.is_valid():
        with showing_refusal(request, form):
            return redirect("registration", request_registration(user=request.user, **form.arguments()).id)
    return render(request, "isowarp/new_registration.html", {"patient": patient, "form": form})


def import_reg(request: Request, reg_id: UUID) -> HttpResponse:
    reg = get_rt_object(request.user, reg_id)
    if reg.kind != RtKind.REGISTRATION:
        raise Http404
    patient = patient_to_work_on(request, reg.patient_id)
    form = ImportForm(request, list_volumes(request.user, patient))
    if form.is_valid():
        with showing_refusal(request, form):
            return redirect("registration", import_registration(user=request.user, reg=reg, **form.arguments()).id)
    return render(request, "isowarp/import_reg.html", {"patient": patient, "form": form, "reg": reg})


def registration(request: Request, registration_id: UUID) -> HttpResponse:
    registration = get_registration(request.user, registration_id)
    return review(request, registration, partial(_describe, request, registration))


@require_POST
def rerun(request: Request, registration_id: UUID) -> HttpResponse:
    """The page sends this by htmx, so that a refusal leaves it its landmarks and alignment."""
    earlier = get_registration(request.user, registration_id)
    require(request.user, Action.REGISTER, earlier.patient.department_id)
    form, shown = RerunForm(request.POST, earlier), earlier
    with showing_refusal(request, form if request.htmx else None):
        shown = rerun_registration(user=request.user, earlier=earlier, **form.arguments())
    if request.htmx and form.errors:
        return render(request, "isowarp/parts/errors.html", {"form": form})
    address = reverse("registration", args=[shown.id])
    return HttpResponseClientRedirect(address) if request.htmx else redirect(address)


@require_GET
def compare(request: Request, registration_id: UUID, other_id: UUID) -> HttpResponse:
    """Two results for the same fixed and moving volumes."""
    first = get_registration(request.user, registration_id)
    pair = first, get_object_or_404(list_alternatives(request.user, first), id=other_id)
    if len(results := [one.result for one in pair if one.result]) < len(pair):
        raise Http404
    overlays = _overlays(request, first, Guidance.from_record(first.guidance))
    screens: list[dict[str, Any]] = []
    for letter, one, result in zip("AB", pair, results, strict=True):
        record_view(user=request.user, patient=first.patient, subject=result)
        screens.append(_scene(overlays, result) | {"letter": letter, "computation": one})
    scenes = [screen["scene"] for screen in screens]
    heat_maps = {heat_map["name"]: heat_map for scene in filter(None, scenes) for heat_map in scene["heat_maps"]}
    context = {
        "patient": first.patient,
        "computation": first,
        "overlays": overlays,
        "scene": scenes[1] and scenes[0],
        "screens": screens,
        "heat_maps": list(heat_maps.values()),
        "tables": side_by_side([result.measurements for result in results]),
    }
    return render(request, "isowarp/compare.html", context)


def _describe(request: Request, registration: Registration, result: Result) -> dict[str, Any]:
    guidance, curves = Guidance.from_record(registration.guidance), read_histograms(result)
    overlays = _overlays(request, registration, guidance, {curve["structure_id"] for curve in curves[:CURVES_AT_FIRST]})
    viewer = _scene(overlays, result)
    moving = list_rt_objects(request.user, volume=registration.moving, usable=True)
    return {
        **viewer,
        **histogram_context(curves, overlays),
        "guidance": guidance,
        "guiding": bool(viewer["scene"] and "field" in viewer["scene"]),
        "rerun_form": RerunForm(None, registration),
        "alternatives": list_alternatives(request.user, registration)[:MOST_ALTERNATIVES],
        "moving_kinds": set(moving.values_list("kind", flat=True)),
    }


def _overlays(
    request: Request, registration: Registration, guidance: Guidance, also_shown: Container[str] = ()
) -> Overlays:
    used = set(guidance.fixed_structures)
    return Overlays.on(request.user, registration.fixed, lambda one: one in used or str(one.id) in also_shown)


def _scene(overlays: Overlays, result: Result) -> dict[str, Any]:
    return overlays.context(result.viewer_folder, reverse("result_slice", args=[result.id]))
