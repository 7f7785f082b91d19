from collections.abc import Callable

from django.http import HttpResponseBase
from django.urls import URLPattern, path
from django.views.decorators.cache import never_cache


def page(route: str, view: Callable[..., HttpResponseBase], name: str) -> URLPattern:
    """No page is cached, so that a shared computer keeps no patient's data after sign-out."""
    return path(route, never_cache(view), name=name)
