"""When a browser's session ends, and what it may do while its password is a temporary one."""

import time
from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

ACTIVE_AT = "active_at"
NOTE_EVERY_S = 60
"""Noting every request would cost a write to the database for each slice that is viewed."""
OPEN_WITH_A_TEMPORARY_PASSWORD = ("password", "session", "sign_in", "sign_out")


def begin(request: HttpRequest, **_: object) -> None:
    """Receives `user_logged_in`. Without a fixed end, each note of activity would prolong the session."""
    request.session[ACTIVE_AT] = time.time()
    request.session.set_expiry(timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE))


def idle_s(request: HttpRequest) -> float:
    return time.time() - float(request.session.get(ACTIVE_AT, 0))


class SessionLimits(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        if not request.user.is_authenticated:
            return
        if idle_s(request) > settings.IDLE_S:
            vars(request)["sign_out_reason"] = "idle"
            logout(request)
            messages.info(request, f"You were signed out after {settings.IDLE_S // 60} minutes without activity.")
        elif idle_s(request) > NOTE_EVERY_S and not _is_background(request):
            request.session[ACTIVE_AT] = time.time()

    def process_view(self, request: HttpRequest, *_: object) -> HttpResponse | None:
        is_open = request.resolver_match and request.resolver_match.view_name in OPEN_WITH_A_TEMPORARY_PASSWORD
        return redirect("password") if getattr(request.user, "must_change_password", False) and not is_open else None


def _is_background(request: HttpRequest) -> bool:
    """Pages refresh themselves through htmx. What a person does on such a page, `idle.js` reports."""
    return "X-Background" in request.headers or (request.method == "GET" and "HX-Request" in request.headers)
