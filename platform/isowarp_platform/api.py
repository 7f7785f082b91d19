"""The REST API: every app's routes, behind one authentication and one form of error."""

import json
from typing import Any

from csp.constants import SELF
from csp.decorators import csp_update
from django.apps import apps
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver
from django.utils.module_loading import module_has_submodule
from django.views.decorators.cache import never_cache
from ninja import NinjaAPI, Swagger
from ninja.errors import ValidationError
from ninja.parser import Parser
from ninja.security import HttpBearer, SessionAuth

from isowarp import __version__
from isowarp.errors import InputError
from isowarp_platform.accounts.models import User
from isowarp_platform.accounts.selectors import token_owner, user_for_token
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.sign_ins import record_refusal
from isowarp_platform.entity import StaleError


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        user = user_for_token(token)
        if not user:
            owner = token_owner(token)
            reason = "unknown_token" if not owner else "revoked" if owner.is_active else "inactive_user"
            record_refusal(EventKind.TOKEN_REFUSED, request, owner, reason)
        return user


class Session(SessionAuth):
    def __call__(self, request: HttpRequest) -> Any:
        """Without a session there is nothing to forge, so a missing token is a 401 and not a CSRF failure."""
        return super().__call__(request) if request.user.is_authenticated else None


class TextOnlyParser(Parser):
    """JSON can spell a NUL or half a surrogate pair, which databases cannot store."""

    def parse_body(self, request: HttpRequest) -> Any:
        return json.loads(request.body, object_hook=self._checked)

    @staticmethod
    def _checked(members: dict[str, Any]) -> dict[str, Any]:
        if any(b"\0" in value.encode() for value in members.values() if isinstance(value, str)):
            raise ValueError("NUL in text")
        return members


class Api(NinjaAPI):
    @property
    def urls(self) -> tuple[list[URLResolver | URLPattern], str, str]:
        """Routes check tokens themselves. Only the docs are left to the middleware, which asks for a sign-in."""
        patterns, app_name, namespace = super().urls
        for pattern in patterns:
            if isinstance(pattern, URLPattern) and pattern.name not in ("openapi-view", "openapi-json", "api-root"):
                pattern.callback = login_not_required(never_cache(pattern.callback))
        return patterns, app_name, namespace


api = Api(
    title="Isowarp",
    version=__version__,
    urls_namespace="api",
    auth=[BearerToken(), Session()],
    parser=TextOnlyParser(),
    docs_decorator=csp_update({"img-src": [SELF, "data:"]}),  # Swagger UI's icons
    docs=Swagger(settings={"validatorUrl": None}),
)
for app in apps.get_app_configs():
    if app.name.startswith("isowarp_platform.") and module_has_submodule(app.module, "api"):
        api.add_router("", f"{app.name}.api.router")


@api.exception_handler(InputError)
def refuse_input(request: HttpRequest, error: InputError) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=409 if isinstance(error, StaleError) else 400)


@api.exception_handler(PermissionDenied)
def refuse_role(request: HttpRequest, error: PermissionDenied) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=403)


@api.exception_handler(ValidationError)
def refuse_shape(request: HttpRequest, error: ValidationError) -> HttpResponse:
    faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors)
    return api.create_response(request, {"detail": f"{faults}."}, status=422)
