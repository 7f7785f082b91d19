import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views import defaults
from django.views.decorators.http import require_GET

from isowarp_platform import faults
from isowarp_platform.monitoring.selectors import get_system
from isowarp_web.views.requests import Request

RETRY_AFTER_S = 5


@require_GET
def system(request: Request) -> HttpResponse:
    return render(request, "isowarp/system.html", {"system": get_system(request.user)})


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's answer to any error, a middleware's included. It names a full disk or an absent database."""
    if not (error := sys.exception()) or not (cause := faults.explanation(error)):
        return defaults.server_error(request)
    status, headers = (507, {}) if cause == faults.DISK_FULL else (503, {"Retry-After": str(RETRY_AFTER_S)})
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": cause}, status=status, headers=headers)
    return HttpResponse(render_to_string("isowarp/unavailable.html", {"cause": cause}), status=status, headers=headers)
