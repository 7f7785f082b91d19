"""Signing in, accounts, their administration, the history and the audit trail."""

from django.conf import settings
from django.contrib.auth.views import LogoutView

from isowarp_web.routing import page
from isowarp_web.views import accounts, audit, erasure, history, people

urlpatterns = [
    page("sign-in/", accounts.SignIn.as_view(), "sign_in"),
    page("sign-out/", LogoutView.as_view(), "sign_out"),
    page("account/session/", accounts.session, "session"),
    page("account/password/", accounts.password, "password"),
    page("account/tokens/", accounts.tokens, "tokens"),
    page("account/tokens/<uuid:token_id>/revoke/", accounts.revoke, "revoke_token"),
    page("users/", people.users, "users"),
    page("users/new/", people.new_user, "new_user"),
    page("users/<uuid:user_id>/", people.user, "user"),
    page("users/<uuid:user_id>/account/", people.account, "user_account"),
    page("departments/", people.departments, "departments"),
    page("departments/<uuid:department_id>/", people.department, "department"),
    page("patients/<uuid:patient_id>/erase/", erasure.erase, "erase_patient"),
    page("history/", history.history, "history"),
    page("audit/", audit.audit, "audit"),
]
if settings.OIDC:
    from isowarp_web.views import oidc

    urlpatterns += [
        page("sign-in/oidc/", oidc.start, "oidc"),
        # django-allauth asks for this name and argument.
        page("sign-in/<provider_id>/callback/", oidc.callback, "openid_connect_callback"),
    ]
