"""Single sign-on. django-allauth speaks OpenID Connect; who may enter, and the session, stay ours.

This module needs the extra `oidc`, and is imported only when a provider is set.
"""

from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET

from isowarp_platform.accounts.models import User
from isowarp_platform.accounts.services import claim_account, drop_temporary_password
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.sign_ins import record_refusal
from isowarp_web.views.requests import own_path

REFUSALS = {
    "sso_unreachable": "The identity provider could not be reached, or its answer could not be read.",
    "sso_failed": "The identity provider did not confirm who you are. Try again.",
    "sso_unknown_user": "You have no account in Isowarp yet. Ask an admin to create one for you.",
    "inactive_user": "Your account is deactivated.",
}
# What requests and the reading of a provider's JSON raise.
PROVIDER_FAULTS = (OSError, ValueError, KeyError)


@login_not_required
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    """A link leads here, because the content security policy would not let a form be redirected to the provider."""
    target = own_path(request.GET.get("next", ""))
    provider = get_adapter().get_provider(request, "oidc")
    try:
        # Without the prompt, the provider's own session would undo a sign-out or time-out on a shared computer.
        response: HttpResponse = provider.redirect(request, "login", next_url=target, auth_params={"prompt": "login"})
    except PROVIDER_FAULTS:
        return _refuse(request, "sso_unreachable")
    return response


@login_not_required
@require_GET
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        response: HttpResponse = views.callback(request, provider_id)
    except PROVIDER_FAULTS:
        return _refuse(request, "sso_unreachable")
    return response


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        raise ImmediateHttpResponse(_enter(request, sociallogin.account.extra_data, sociallogin.state.get("next")))

    def on_authentication_error(self, request: HttpRequest, *_: object, **__: object) -> NoReturn:
        raise ImmediateHttpResponse(_refuse(request, "sso_failed"))


def _enter(request: HttpRequest, answers: dict[str, dict[str, Any]], target: str | None) -> HttpResponse:
    token, profile = answers.get("id_token", {}), answers["userinfo"]
    if not token.get("sub") or token["sub"] != profile["sub"]:
        return _refuse(request, "sso_failed")
    claims, claim = profile | token, settings.OIDC.claim if settings.OIDC else ""
    unverified = claim == "email" and claims.get("email_verified") is not True
    name = "" if unverified else str(claims.get(claim, ""))
    member = claim_account(subject=f"{token['iss']} {token['sub']}", sso_name=name)
    if not member or not member.is_active:
        return _refuse(request, "inactive_user" if member else "sso_unknown_user", member)
    drop_temporary_password(member)
    vars(request)["sign_in_method"] = "sso"
    auth.login(request, member, "django.contrib.auth.backends.ModelBackend")
    return redirect(target or settings.LOGIN_REDIRECT_URL)


def _refuse(request: HttpRequest, reason: str, member: User | None = None) -> HttpResponse:
    record_refusal(EventKind.SIGN_IN_FAILED, request, member, reason)
    messages.error(request, REFUSALS[reason])
    return redirect("sign_in")
