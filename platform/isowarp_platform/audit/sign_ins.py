"""Puts sign-ins and their failures in the audit trail."""

from django.http import HttpRequest

from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import recent_events, record_for_account


def signed_in(request: HttpRequest, user: User, **_: object) -> None:
    method = getattr(request, "sign_in_method", "password")
    record_for_account(EventKind.SIGNED_IN, actor=user, account=user, method=method, address=_address(request))


def signed_out(request: HttpRequest, user: User | None, **_: object) -> None:
    if user:
        reason = getattr(request, "sign_out_reason", "asked")
        record_for_account(EventKind.SIGNED_OUT, actor=user, account=user, reason=reason)


def failed(request: HttpRequest | None, credentials: dict[str, str], **_: object) -> None:
    """A name that matches no account is not kept: people type their passwords there."""
    account = User.objects.filter(username=credentials.get("username", "")).first()
    if getattr(request, "axes_locked_out", False):
        record_refusal(EventKind.SIGN_IN_FAILED, request, account, "locked_out")
    else:
        reason = "unknown_user" if not account else "wrong_password" if account.is_active else "inactive_user"
        record_for_account(
            EventKind.SIGN_IN_FAILED, actor=None, account=account, reason=reason, address=_address(request)
        )


def record_refusal(kind: EventKind, request: HttpRequest | None, account: User | None, reason: str) -> None:
    """For refusals that nothing throttles. Repeats within minutes count once, so that nobody can flood the trail."""
    address = _address(request)
    same = {"subject_id": account and account.id, "details__reason": reason, "details__address": address}
    if not recent_events(kind, **same).exists():
        record_for_account(kind, actor=None, account=account, reason=reason, address=address)


def _address(request: HttpRequest | None) -> str:
    return str(request.META.get("REMOTE_ADDR", "")) if request else ""
