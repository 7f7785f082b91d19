"""Signing in, accounts and the audit trail."""

from django.contrib.auth.views import LogoutView

from isowarp_web.routing import page
from isowarp_web.views import accounts, audit

urlpatterns = [
    page("sign-in/", accounts.SignIn.as_view(), "sign_in"),
    page("sign-out/", LogoutView.as_view(), "sign_out"),
    page("account/password/", accounts.password, "password"),
    page("account/tokens/", accounts.tokens, "tokens"),
    page("account/tokens/<uuid:token_id>/revoke/", accounts.revoke, "revoke_token"),
    page("audit/", audit.audit, "audit"),
]
