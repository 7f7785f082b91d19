"""What every request must pass before a view sees it: text that can be stored, and for the API a rate."""

import time
from collections.abc import Callable
from typing import Any, cast

from django.core.cache import cache
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.utils.datastructures import MultiValueDict
from django.utils.deprecation import MiddlewareMixin
from ninja.parser import Parser
from ninja.throttling import BaseThrottle

from isowarp.errors import InputError
from isowarp.io.documents import UNSTORABLE, parse_json
from isowarp_platform.rest import Request

REQUESTS_A_MINUTE = 6_000
"""For one user. Their files and live frames are not counted, since those have limits of their own."""


class ScreeningParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return parse_json(request.body, "the request's body")

    def parse_querydict(self, data: MultiValueDict[str, Any], list_fields: list[str], request: HttpRequest) -> Any:
        if not _is_storable(data):
            raise InputError("A value in the request holds a NUL, which is not text.")
        return super().parse_querydict(data, list_fields, request)


class ScreeningPages(MiddlewareMixin):
    """The API's forms are left to its parser, so that no upload is read before its token is."""

    def process_view(self, request: HttpRequest, view: Callable[..., HttpResponse], *arguments: Any) -> None:
        is_page = request.resolver_match and request.resolver_match.namespace != "api"
        if is_page and ("\0" in request.path or not (_is_storable(request.GET) and _is_storable(request.POST))):
            raise BadRequest("A NUL is not text.")


class UserRate(BaseThrottle):
    """Counts by the clock's minutes, in each web process. Ninja's own throttles mix up the users of two threads."""

    def allow_request(self, request: HttpRequest) -> bool:
        key = f"requests-{cast(Request, request).auth.id}-{time.time() // 60:.0f}"
        cache.add(key, 0, timeout=120)
        return cache.incr(key) <= REQUESTS_A_MINUTE

    def wait(self) -> float:
        return 60 - time.time() % 60


def _is_storable(data: MultiValueDict[str, Any]) -> bool:
    texts = (text for name, values in data.lists() for text in (name, *values) if isinstance(text, str))
    return not any(map(UNSTORABLE.search, texts))
