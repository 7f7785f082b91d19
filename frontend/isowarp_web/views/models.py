"""The registry of trained models: training one, its curves and scores, and the decision on it."""

from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from isowarp.settings.motion import MotionTraining
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.learning.selectors import get_model, list_models
from isowarp_platform.learning.services import decide_model
from isowarp_web.forms.filters import ModelFilter
from isowarp_web.forms.kinds_of_model import TRAINING_FORMS
from isowarp_web.views.motion_charts import loss_curves
from isowarp_web.views.requests import Request, page_of, showing_refusal
from isowarp_web.views.xray_charts import error_figures


def models(request: Request) -> HttpResponse:
    form = ModelFilter(request.POST)
    page = page_of(request, form.apply(list_models, request.user))
    kinds = {name: each.heading() for name, each in TRAINING_FORMS.items()}
    return render(request, "isowarp/models/models.html", {"form": form, "page": page, "kinds": kinds})


def new_model(request: Request) -> HttpResponse:
    require(request.user, Action.REGISTER)
    if (kind := TRAINING_FORMS.get(request.GET.get("kind", MotionTraining.name))) is None:
        raise Http404
    form = kind(request)
    if form.is_valid():
        with showing_refusal(request, form):
            return redirect("model", form.submit().id)
    return render(request, form.page, {"form": form})


def model(request: Request, model_id: UUID) -> HttpResponse:
    found = get_model(request.user, model_id)
    if request.htmx and not found.job.is_active:
        return HttpResponseClientRefresh()
    decisions = found.decisions.select_related("reviewer")
    errors = error_figures(found.card.get("design", {}).get("errors", {}))
    context = {"model": found, "errors": errors, "curves": loss_curves(found.curves), "decisions": decisions}
    return render(request, "isowarp/models/model.html", context)


@require_POST
def decide(request: Request, model_id: UUID) -> HttpResponse:
    found, given = get_model(request.user, model_id), request.POST
    with showing_refusal(request):
        decide_model(user=request.user, model=found, verdict=given.get("verdict", ""), comment=given.get("comment", ""))
    return redirect("model", found.id)
