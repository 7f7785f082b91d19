"""What has been sent, and the admin's pages for the systems that may send to us and that we may send to."""

from collections.abc import Callable
from functools import partial
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from isowarp_platform.accounts.access import Action, department_ids, require
from isowarp_platform.accounts.selectors import list_departments
from isowarp_platform.network import services
from isowarp_platform.network.models import Node
from isowarp_platform.network.selectors import (
    get_caller,
    get_destination,
    list_callers,
    list_destinations,
    list_sendings,
)
from isowarp_web.forms.filters import SendingFilter
from isowarp_web.forms.network import CallerForm, DestinationForm, NodeForm
from isowarp_web.views.requests import Request, page_of, posted, showing_refusal


def sendings(request: Request) -> HttpResponse:
    form = SendingFilter(request.POST, destinations=list_destinations(request.user))
    page = page_of(request, form.apply(list_sendings, request.user))
    return render(request, "isowarp/sendings.html", {"form": form, "page": page})


def network(request: Request) -> HttpResponse:
    managed = department_ids(request.user, Action.MANAGE)
    context = {
        "callers": list_callers(request.user),
        "destinations": list_destinations(request.user).filter(department_id__in=managed),
    }
    return render(request, "isowarp/network.html", context)


def new_caller(request: Request) -> HttpResponse:
    return _edit(request, "New caller", CallerForm, services.add_caller)


def caller(request: Request, caller_id: UUID) -> HttpResponse:
    caller = get_caller(request.user, caller_id)
    return _edit(request, "Caller", CallerForm, partial(services.change_caller, caller=caller), caller)


def new_destination(request: Request) -> HttpResponse:
    return _edit(request, "New destination", DestinationForm, services.add_destination)


def destination(request: Request, destination_id: UUID) -> HttpResponse:
    node = get_destination(request.user, destination_id)
    return _edit(request, "Destination", DestinationForm, partial(services.change_destination, destination=node), node)


@require_POST
def remove_caller(request: Request, caller_id: UUID) -> HttpResponse:
    caller = get_caller(request.user, caller_id)
    return _act(request, partial(services.remove_caller, caller=caller), f"{caller.name} can no longer send.")


@require_POST
def remove_destination(request: Request, destination_id: UUID) -> HttpResponse:
    node = get_destination(request.user, destination_id)
    return _act(request, partial(services.remove_destination, destination=node), f"{node.name} is removed.")


@require_POST
def check_destination(request: Request, destination_id: UUID) -> HttpResponse:
    node = get_destination(request.user, destination_id)
    return _act(request, partial(services.check_destination, destination=node), f"{node.name} answered the C-ECHO.")


def _edit(
    request: Request, heading: str, kind: type[NodeForm], save: Callable[..., Node], node: Node | None = None
) -> HttpResponse:
    require(request.user, Action.MANAGE, node.department_id if node else None)
    form = kind(posted(request), node, list_departments(request.user, Action.MANAGE))
    if form.is_valid():
        with showing_refusal(request, form):
            messages.success(request, f"{save(user=request.user, **form.cleaned_data).name} is saved.")
            return redirect("network")
    return render(request, "isowarp/node.html", {"heading": heading, "form": form})


def _act(request: Request, service: Callable[..., None], success: str) -> HttpResponse:
    with showing_refusal(request):
        service(user=request.user)
        messages.success(request, success)
    return redirect("network")
