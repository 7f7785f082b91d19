"""The registry of trained models: training one, its curves and scores, and the decision on it."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from isowarp.settings.motion import MotionTraining, training_from
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.learning.selectors import get_model, list_models
from isowarp_platform.learning.services import decide_model, request_training
from isowarp_web.forms.filters import ModelFilter
from isowarp_web.forms.motion import TrainingForm
from isowarp_web.forms.registrations import SettingsForm
from isowarp_web.views.motion_charts import loss_curves
from isowarp_web.views.requests import Request, page_of, posted, showing_refusal


def models(request: Request) -> HttpResponse:
    form = ModelFilter(request.POST)
    page = page_of(request, form.apply(list_models, request.user))
    return render(request, "isowarp/motion/models.html", {"form": form, "page": page})


def new_model(request: Request) -> HttpResponse:
    require(request.user, Action.REGISTER)
    form, settings = TrainingForm(request), SettingsForm(posted(request), MotionTraining)
    if form.is_valid() and settings.is_valid():
        with showing_refusal(request, form):
            chosen = training_from(settings.record())
            return redirect("model", request_training(user=request.user, settings=chosen, **form.arguments()).id)
    return render(request, "isowarp/motion/new_model.html", {"form": form, "settings": settings})


def model(request: Request, model_id: UUID) -> HttpResponse:
    found = get_model(request.user, model_id)
    if request.htmx and not found.job.is_active:
        return HttpResponseClientRefresh()
    decisions = found.decisions.select_related("reviewer")
    context = {"model": found, "curves": loss_curves(found.curves), "decisions": decisions}
    return render(request, "isowarp/motion/model.html", context)


@require_POST
def decide(request: Request, model_id: UUID) -> HttpResponse:
    found, given = get_model(request.user, model_id), request.POST
    with showing_refusal(request):
        decide_model(user=request.user, model=found, verdict=given.get("verdict", ""), comment=given.get("comment", ""))
    return redirect("model", found.id)
