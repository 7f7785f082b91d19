from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.views import LoginView
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from isowarp_platform.accounts.selectors import get_token, list_tokens
from isowarp_platform.accounts.services import create_token, revoke_token, set_password
from isowarp_platform.accounts.sessions import idle_s
from isowarp_web.forms.accounts import PasswordForm, SignInForm, TokenForm
from isowarp_web.forms.filters import TokenFilter
from isowarp_web.views.requests import Request, page_of, posted, showing_refusal


class SignIn(LoginView):
    template_name = "isowarp/sign_in.html"
    authentication_form = SignInForm
    extra_context = {"provider": settings.OIDC and settings.OIDC.label}


@require_GET
def session(request: Request) -> JsonResponse:
    """For `idle.js`. Like any request, it counts as activity unless it says that it is in the background."""
    return JsonResponse({"left_s": settings.IDLE_S - idle_s(request)})


def password(request: Request) -> HttpResponse:
    form, user = PasswordForm(posted(request)), request.user
    if form.is_valid():
        with showing_refusal(request, form):
            given = form.cleaned_data
            set_password(user=user, member=user, password=given["new"], current_password=given["current"])
            update_session_auth_hash(request, user)
            messages.success(request, "Your password is changed, and your other sessions are signed out.")
            return redirect("worklist")
    return render(request, "isowarp/password.html", {"form": form})


def tokens(request: Request) -> HttpResponse:
    new, secret = TokenForm(None if "search" in request.POST else posted(request)), ""
    if new.is_valid():
        with showing_refusal(request, new):
            _, secret = create_token(user=request.user, name=new.cleaned_data["name"])
            new = TokenForm()
    form = TokenFilter(request.POST)
    page = page_of(request, form.apply(list_tokens, request.user).filter(user=request.user))
    return render(request, "isowarp/tokens.html", {"new": new, "secret": secret, "form": form, "page": page})


@require_POST
def revoke(request: Request, token_id: UUID) -> HttpResponse:
    token = get_token(request.user, token_id)
    revoke_token(user=request.user, token=token)
    return redirect("tokens") if token.user == request.user else redirect("user", token.user_id)
