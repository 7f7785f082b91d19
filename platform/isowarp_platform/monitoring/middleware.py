"""The first middleware. It answers probes, and notes every other request.

Probes come by an address and not a name, over plain HTTP and without a session, so the other middleware would refuse.
"""

import logging
import time
from http import HTTPMethod
from uuid import uuid4

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed, JsonResponse
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import constant_time_compare

from isowarp_platform.middleware import Handler
from isowarp_platform.monitoring import counting, health, logs

log = logging.getLogger(__name__)


def monitoring(get_response: Handler) -> Handler:
    def answer(request: HttpRequest) -> HttpResponseBase:
        if probe := PROBES.get(request.path_info):
            probed = probe(request) if request.method in ("GET", "HEAD") else HttpResponseNotAllowed(["GET", "HEAD"])
            add_never_cache_headers(probed)
            probed["Content-Length"] = len(probed.content)
            return probed
        started, request_id = time.perf_counter(), uuid4().hex[:16]
        with logs.about(request=request_id):
            response = get_response(request)
            _note(request, response.status_code, time.perf_counter() - started)
        response["X-Request-ID"] = request_id
        return response

    return answer


def _note(request: HttpRequest, status: int, duration_s: float) -> None:
    """By the route's pattern. The address that was asked for, and its query, can hold whatever somebody typed."""
    route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
    method = request.method if request.method in HTTPMethod.__members__ else "other"
    # Not `request.user`, which might ask the database.
    user = getattr(vars(request).get("auth") or vars(request).get("_cached_user"), "id", None)
    fields = {"method": method, "route": route, "status": status, "user": user, "duration_s": round(duration_s, 4)}
    log.log(logging.ERROR if status >= 500 else logging.INFO, "A request was answered.", extra=fields)
    if settings.METRICS_TOKEN:
        counting.count_request(route, str(method), status, duration_s)


def _alive(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"alive": True})


def _ready(request: HttpRequest) -> HttpResponse:
    parts = health.readiness()
    return JsonResponse({"ready": all(parts.values()), **parts}, status=200 if all(parts.values()) else 503)


def _metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return JsonResponse({"detail": "Metrics are off; ISOWARP_METRICS_TOKEN turns them on."}, status=404)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token, settings.METRICS_TOKEN):
        return JsonResponse({"detail": "Unauthorized"}, status=401, headers={"WWW-Authenticate": "Bearer"})
    from isowarp_platform.monitoring.metrics import exposition  # late, for the reason in `counting`

    return exposition()


PROBES = {"/healthz": _alive, "/readyz": _ready, "/metrics": _metrics}
