"""A department's calibration studies, and the operating points that come from them."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import FileResponse, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from isowarp.errors import InputError
from isowarp.settings.criteria import CRITERIA
from isowarp.settings.study import EXPERIMENTS
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.calibrations import selectors, services
from isowarp_platform.calibrations.models import CalibrationStudy
from isowarp_web import study_figures
from isowarp_web.forms.calibrations import OperatingPointForm, StudyForm
from isowarp_web.forms.filters import CalibrationFilter
from isowarp_web.views.requests import Request, page_of, showing_refusal


def calibrations(request: Request) -> HttpResponse:
    form = CalibrationFilter(request.POST)
    active_first = form.apply(selectors.list_calibrations, request.user).order_by("-is_active", "-created_at")
    context = {
        "form": form,
        "calibrations": page_of(request, active_first),
        "studies": page_of(request, form.apply(selectors.list_studies, request.user), "studies-page"),
    }
    return render(request, "isowarp/calibrations.html", context)


def new_study(request: Request) -> HttpResponse:
    require(request.user, Action.MANAGE)
    form = StudyForm(request)
    if form.is_valid():
        with showing_refusal(request, form):
            return redirect("study", services.request_study(user=request.user, **form.arguments()).id)
    return render(request, "isowarp/new_study.html", {"form": form})


def study(request: Request, calibration_study_id: UUID) -> HttpResponse:
    found = selectors.get_study(request.user, calibration_study_id)
    if request.htmx and not found.job.is_active:
        return HttpResponseClientRefresh()
    context: dict[str, Any] = {"study": found, "scans": found.scans.select_related("volume__series", "structure")}
    if found.file_hashes:
        with showing_refusal(request):
            context |= _results(request, found)
    return render(request, "isowarp/study.html", context)


def _results(request: Request, study: CalibrationStudy) -> dict[str, Any]:
    report = selectors.read_report(study)
    chosen = selectors.list_calibrations(request.user, study=study)
    active = next((one for one in chosen if one.is_active), None)
    by_key = {analysis["key"]: analysis for analysis in report["analyses"]}
    analysis = by_key.get(request.GET.get("cases") or (active.cases if active else ""), report["analyses"][0])
    point = active.operating_point if active and active.cases == analysis["key"] else None
    conditions, rows = study_figures.by_condition(report, analysis["experiment"])
    return {
        "report": report,
        "analysis": analysis,
        "experiments": {
            label: [one for one in report["analyses"] if one["experiment"] == key] for key, label in EXPERIMENTS.items()
        },
        "scores": [(CRITERIA[score["criterion"]], score) for score in analysis["scores"]],
        "has_points": any(score["operating_points"] for score in analysis["scores"]),
        "active_point": point,
        "calibrations": chosen,
        "conditions": conditions,
        "condition_rows": [(CRITERIA[name], scores) for name, scores in rows.items()],
        "roc": study_figures.roc_figure(analysis, point),
        "predictions": study_figures.prediction_figure(analysis),
        "by_condition": study_figures.condition_figure(conditions, rows),
        "gamma": [(table, study_figures.gamma_rows(table)) for table in report["gamma"]],
    }


def download_study(request: Request, calibration_study_id: UUID, study_file: str) -> HttpResponse | FileResponse:
    found = selectors.get_study(request.user, calibration_study_id)
    with showing_refusal(request):
        path = services.download(user=request.user, study=found, name=study_file)
        return FileResponse(path.open("rb"), as_attachment=True)
    return redirect("calibrations")


@require_POST
def choose_point(request: Request, calibration_study_id: UUID) -> HttpResponse:
    found, form = selectors.get_study(request.user, calibration_study_id), OperatingPointForm(request.POST)
    require(request.user, Action.MANAGE, found.department_id)
    with showing_refusal(request):
        if not form.is_valid():
            raise InputError("Choose an operating point.")
        made = services.choose_operating_point(user=request.user, study=found, **form.arguments())
        messages.success(request, f"{made.value.label} is active.")
    return redirect("study", found.id)


def download_calibration(request: Request, calibration_id: UUID) -> HttpResponse:
    record = selectors.get_calibration(request.user, calibration_id).value.record()
    return JsonResponse(record, headers={"Content-Disposition": 'attachment; filename="calibration.json"'})


@require_POST
def activate(request: Request, calibration_id: UUID) -> HttpResponse:
    return _switch(request, calibration_id, services.activate, "is active")


@require_POST
def deactivate(request: Request, calibration_id: UUID) -> HttpResponse:
    return _switch(request, calibration_id, services.deactivate, "is switched off")


def _switch(request: Request, calibration_id: UUID, service: Callable[..., None], outcome: str) -> HttpResponse:
    calibration = selectors.get_calibration(request.user, calibration_id)
    with showing_refusal(request):
        service(user=request.user, calibration=calibration)
        messages.success(request, f"{calibration.value.label} {outcome}.")
    return redirect("calibrations")
