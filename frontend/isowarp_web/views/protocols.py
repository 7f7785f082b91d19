from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.selectors import list_departments
from isowarp_platform.protocols import services
from isowarp_platform.protocols.models import Protocol, RunState
from isowarp_platform.protocols.selectors import get_protocol, get_run, list_protocols, list_runs
from isowarp_web.forms.filters import RunFilter
from isowarp_web.forms.protocols import MODALITIES, ProtocolForm
from isowarp_web.views.requests import Request, page_of, posted, showing_refusal


def protocols(request: Request) -> HttpResponse:
    form = RunFilter(request.POST)
    page = page_of(request, form.apply(list_runs, request.user))
    named = list_protocols(request.user, search=form.cleaned_data.get("protocol", ""))
    context = {"protocols": page_of(request, named, "protocols"), "form": form, "page": page}
    return render(request, "isowarp/protocols.html", context)


def edit_protocol(request: Request, protocol_id: UUID | None = None) -> HttpResponse:
    protocol = get_protocol(request.user, protocol_id) if protocol_id else None
    require(request.user, Action.MANAGE, protocol.department_id if protocol else None)
    form = ProtocolForm(posted(request), protocol, list_departments(request.user, Action.MANAGE))
    if form.is_valid():
        with showing_refusal(request, form):
            messages.success(request, f"{_save(request, protocol, form).name} is saved.")
            return redirect("protocols")
    return render(request, "isowarp/protocol.html", {"form": form, "modalities": MODALITIES})


@require_POST
def remove_protocol(request: Request, protocol_id: UUID) -> HttpResponse:
    protocol = get_protocol(request.user, protocol_id)
    with showing_refusal(request):
        services.remove_protocol(user=request.user, protocol=protocol)
        messages.success(request, f"{protocol.name} is removed.")
    return redirect("protocols")


@require_POST
def retry_run(request: Request, run_id: UUID) -> HttpResponse:
    with showing_refusal(request):
        run = services.retry_run(user=request.user, run=get_run(request.user, run_id))
        if run.state == RunState.HELD:
            messages.warning(request, f"It still cannot go on. {run.message}")
    return redirect("protocols")


@require_POST
def dismiss_run(request: Request, run_id: UUID) -> HttpResponse:
    with showing_refusal(request):
        services.dismiss_run(user=request.user, run=get_run(request.user, run_id))
    return redirect("protocols")


def _save(request: Request, protocol: Protocol | None, form: ProtocolForm) -> Protocol:
    if protocol:
        return services.change_protocol(user=request.user, protocol=protocol, steps=form.steps())
    return services.add_protocol(user=request.user, department=form.cleaned_data["department"], steps=form.steps())
