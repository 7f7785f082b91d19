"""Tracking a cine, forecasting a trace and modelling a 4DCT."""

from functools import partial
from typing import Any
from uuid import UUID

from django.http import FileResponse, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET

from isowarp.io.traces import trace_from
from isowarp.settings.motion import Tracking
from isowarp_platform.audit.services import record_view
from isowarp_platform.motion import player, services
from isowarp_platform.motion.models import Breathing
from isowarp_platform.motion.selectors import get_breathing_model, get_tracking
from isowarp_platform.results.models import Result
from isowarp_platform.results.selectors import get_result
from isowarp_platform.viewing.manifests import read_json
from isowarp_web.forms.motion import CineForm, SequenceForm, TraceForm, TrackingSettingsForm
from isowarp_web.overlays import Overlays
from isowarp_web.views import motion_charts
from isowarp_web.views.requests import Request, patient_to_work_on, posted, showing_refusal
from isowarp_web.views.results import review


def new_tracking(request: Request, patient_id: UUID) -> HttpResponse:
    patient = patient_to_work_on(request, patient_id)
    form, settings = CineForm(request, patient), TrackingSettingsForm(request)
    if form.is_valid() and settings.is_valid():
        with showing_refusal(request, form):
            asked = services.request_tracking(
                user=request.user, settings=Tracking.from_record(settings.record()), **form.arguments()
            )
            return redirect("tracking", asked.id)
    context = {"patient": patient, "form": form, "settings": settings, "heading": "Track a cine", "noun": "frame"}
    return render(request, "isowarp/motion/new.html", context)


def new_breathing(request: Request, patient_id: UUID) -> HttpResponse:
    patient = patient_to_work_on(request, patient_id)
    form = SequenceForm(request, patient)
    if form.is_valid():
        with showing_refusal(request, form):
            return redirect("breathing", services.request_breathing_model(user=request.user, **form.arguments()).id)
    context = {"patient": patient, "form": form, "heading": "4DCT motion", "noun": "phase"}
    return render(request, "isowarp/motion/new.html", context)


def new_trace(request: Request, patient_id: UUID) -> HttpResponse:
    patient = patient_to_work_on(request, patient_id)
    form, settings = TraceForm(posted(request), request.FILES or None), TrackingSettingsForm(request)
    del settings.fields["components"]
    if form.is_valid() and settings.is_valid():
        with showing_refusal(request, form):
            trace = trace_from(form.cleaned_data["file"])
            asked = services.request_trace_forecast(
                user=request.user, patient=patient, trace=trace, settings=Tracking.from_record(settings.record())
            )
            return redirect("tracking", asked.id)
    return render(request, "isowarp/motion/new_trace.html", {"patient": patient, "form": form, "settings": settings})


def tracking(request: Request, tracking_id: UUID) -> HttpResponse:
    return review(request, get_tracking(request.user, tracking_id), _describe_tracking)


def breathing(request: Request, breathing_id: UUID) -> HttpResponse:
    asked = get_breathing_model(request.user, breathing_id)
    return review(request, asked, partial(_describe_breathing, request, asked))


@require_GET
def cine_file(request: Request, result_id: UUID, cine_file: str) -> FileResponse:
    result = get_result(request.user, result_id)
    record_view(user=request.user, patient=result.patient, subject=result)
    return FileResponse(player.player_file(result.viewer_folder, cine_file).open("rb"))


def _describe_tracking(result: Result) -> dict[str, Any]:
    series = read_json(result.viewer_folder / player.SERIES)
    return {
        "cine": read_json(result.viewer_folder / player.MANIFEST),
        "cine_url": reverse("cine_file", args=[result.id, "name"]).removesuffix("name"),
        "trajectories": series and motion_charts.trajectories(series),
        "errors": series and motion_charts.errors(series),
    }


def _describe_breathing(request: Request, asked: Breathing, result: Result) -> dict[str, Any]:
    overlays = Overlays.on(request.user, asked.reference, set(asked.structures.all()).__contains__)
    if result.parts:
        overlays.add_propagated(result)
        overlays.structure_sets[0]["label"] = "Envelopes and mid-positions"
    context = overlays.context(result.viewer_folder, reverse("result_slice", args=[result.id]))
    return context | {"paths": motion_charts.through_the_breath(result.details)}
