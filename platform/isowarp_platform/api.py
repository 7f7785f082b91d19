"""The REST API: every app's routes, behind one authentication and one form of error."""

from typing import Any

from csp.constants import SELF
from csp.decorators import csp_update
from django.apps import apps
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied, RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.urls import URLPattern, URLResolver, re_path
from django.utils.module_loading import module_has_submodule
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI, Swagger
from ninja.errors import HttpError, Throttled, ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.security import HttpBearer, SessionAuth

from isowarp import __version__
from isowarp.errors import InputError
from isowarp_platform.accounts.models import User
from isowarp_platform.accounts.selectors import token_owner, user_for_token
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.sign_ins import record_refusal
from isowarp_platform.description import add_refusals
from isowarp_platform.entity import StaleError
from isowarp_platform.screening import REQUESTS_A_MINUTE, ScreeningParser, UserRate

MOST_FAULTS_NAMED = 10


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


class Api(NinjaAPI):
    @property
    def urls(self) -> tuple[list[URLResolver | URLPattern], str, str]:
        """Routes check tokens themselves. Only the docs are left to the middleware, which asks for a sign-in."""
        patterns, app_name, namespace = super().urls
        patterns = [*patterns, re_path(".", _no_route)]
        for pattern in patterns:
            if isinstance(pattern, URLPattern) and pattern.name not in ("openapi-view", "openapi-json", "api-root"):
                pattern.callback = login_not_required(never_cache(pattern.callback))
        return patterns, app_name, namespace

    def get_openapi_schema(self, **where: Any) -> OpenAPISchema:
        description = super().get_openapi_schema(**where)
        add_refusals(description)
        return description


@csrf_exempt
def _no_route(request: HttpRequest) -> HttpResponse:
    return _refusal(request, 404, "The API has no such route, or an ID in it is malformed.")


def _refusal(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    return api.create_response(request, {"detail": detail}, status=status)


api = Api(
    title="Isowarp",
    version=__version__,
    urls_namespace="api",
    auth=[BearerToken(), Session()],
    parser=ScreeningParser(),
    throttle=UserRate(),
    docs_decorator=csp_update({"img-src": [SELF, "data:"]}),  # Swagger UI's icons
    docs=Swagger(settings={"validatorUrl": None}),
)
for app in apps.get_app_configs():
    if app.name.startswith("isowarp_platform.") and module_has_submodule(app.module, "api"):
        api.add_router("", f"{app.name}.api.router")


@api.exception_handler(InputError)
def refuse_input(request: HttpRequest, error: InputError) -> HttpResponse:
    return _refusal(request, 409 if isinstance(error, StaleError) else 400, str(error))


@api.exception_handler(PermissionDenied)
def refuse_role(request: HttpRequest, error: PermissionDenied) -> HttpResponse:
    return _refusal(request, 403, str(error))


@api.exception_handler(ValidationError)
def refuse_shape(request: HttpRequest, error: ValidationError) -> HttpResponse:
    faults = [f"{'.'.join(map(str, fault['loc']))[:200]}: {fault['msg']}" for fault in error.errors[:MOST_FAULTS_NAMED]]
    more = [f"and {len(error.errors) - len(faults):,} more"] * (len(error.errors) > len(faults))
    return _refusal(request, 422, f"{'; '.join(faults + more)}.")


@api.exception_handler(HttpError)
def refuse_request(request: HttpRequest, error: HttpError) -> HttpResponse:
    """Ninja puts words of its own over whatever the parser says."""
    return _refusal(
        request, error.status_code, str(error.__cause__ if isinstance(error.__cause__, InputError) else error)
    )


@api.exception_handler(Throttled)
def refuse_rate(request: HttpRequest, error: Throttled) -> HttpResponse:
    return _refusal(request, 429, f"A user may make {REQUESTS_A_MINUTE:,} requests in a minute; wait for the next.")


@api.exception_handler(RequestDataTooBig)
@api.exception_handler(TooManyFieldsSent)
@api.exception_handler(TooManyFilesSent)
def refuse_size(request: HttpRequest, error: Exception) -> HttpResponse:
    return _refusal(
        request,
        413,
        f"Besides up to {settings.DATA_UPLOAD_MAX_NUMBER_FILES} files, a request may hold "
        f"{settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20} MiB and {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields.",
    )


@api.exception_handler(MultiPartParserError)
def refuse_multipart(request: HttpRequest, error: MultiPartParserError) -> HttpResponse:
    return _refusal(request, 400, "The multipart body is malformed.")
