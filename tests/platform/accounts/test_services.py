import pytest
from django.core.exceptions import PermissionDenied

from isowarp.errors import InputError
from isowarp_platform.accounts import selectors, services
from isowarp_platform.accounts.access import Action, allowed_actions
from isowarp_platform.accounts.models import Role, Token
from isowarp_platform.audit.models import Event
from tests.support.platform import PASSWORD

NEW_PASSWORD = "quite-another-phrase"


def test_roles_count_only_in_their_own_department(site):
    services.set_roles(user=None, member=site.reviewer, department=site.other_department, roles=[Role.AUDITOR])
    assert Action.DECIDE in allowed_actions(site.reviewer, site.department.id)
    assert allowed_actions(site.reviewer, site.other_department.id) == {Action.VIEW, Action.AUDIT}


def test_a_change_of_roles_records_before_and_after(site):
    services.set_roles(user=site.admin, member=site.uploader, department=site.department, roles=[Role.REVIEWER])
    event = Event.objects.latest("sequence")
    assert (event.actor, event.details) == (site.admin, {"before": ["uploader"], "after": ["reviewer"]})


def test_a_department_keeps_its_last_admin(site):
    with pytest.raises(InputError, match="at least one admin"):
        services.set_roles(user=site.admin, member=site.admin, department=site.department, roles=[Role.REVIEWER])


def test_an_admin_cannot_take_over_an_account_that_reaches_another_department(site):
    services.set_roles(user=None, member=site.outsider, department=site.department, roles=[Role.AUDITOR])
    with pytest.raises(PermissionDenied):
        services.set_password(user=site.admin, member=site.outsider, password=NEW_PASSWORD)
    seen = selectors.get_user(site.admin, site.outsider.id).memberships.all()
    assert {membership.department for membership in seen} == {site.department}


@pytest.mark.parametrize(
    ("username", "password", "cause"),
    [("new", "short", "too short"), ("admin", NEW_PASSWORD, "already exists"), ("a b", NEW_PASSWORD, "valid username")],
)
def test_a_bad_new_account_is_refused_with_the_cause(site, username, password, cause):
    with pytest.raises(InputError, match=cause):
        services.create_user(
            user=site.admin, department=site.department, username=username, password=password, roles=[Role.AUDITOR]
        )


def test_changing_ones_own_password_needs_the_current_one(site):
    change = {"user": site.admin, "member": site.admin, "password": NEW_PASSWORD}
    with pytest.raises(InputError, match="current password"):
        services.set_password(**change)
    services.set_password(**change, current_password=PASSWORD)
    assert site.admin.check_password(NEW_PASSWORD)


def test_a_token_is_stored_hashed_and_ends_with_revocation_or_its_user(site):
    (token, secret), (_, second) = (services.create_token(user=site.uploader, name=name) for name in "ab")
    assert secret not in str(list(Token.objects.values())) + str(list(Event.objects.values()))
    assert selectors.user_for_token(secret) == site.uploader
    services.revoke_token(user=site.uploader, token=token)
    assert (selectors.user_for_token(secret), selectors.user_for_token(second)) == (None, site.uploader)
    services.set_active(user=site.admin, member=site.uploader, active=False)
    assert selectors.user_for_token(second) is None


def test_a_reset_revokes_tokens_and_a_change_of_ones_own_password_does_not(site):
    secret = services.create_token(user=site.uploader, name="script")[1]
    services.set_password(user=site.uploader, member=site.uploader, password=NEW_PASSWORD, current_password=PASSWORD)
    assert selectors.user_for_token(secret) == site.uploader
    services.set_password(user=site.admin, member=site.uploader, password=PASSWORD)
    assert selectors.user_for_token(secret) is None
    assert Event.objects.get(kind="token_revoked").actor == site.admin


def test_a_change_of_settings_is_recorded_and_a_bad_one_refused(site):
    change = {"user": site.admin, "department": site.department}
    for _ in range(2):
        services.change_department(**change, name="Radiotherapy", retention_years=15)
    details = Event.objects.get(kind="department_changed").details
    assert details == {"changed": ["retention_years"], "retention_years_before": 0, "retention_years": 15}
    with pytest.raises(InputError, match="that name already"):
        services.change_department(**change, name="other HOSPITAL", retention_years=15)
    with pytest.raises(InputError, match="Retention years"):
        services.change_department(**change, name="Radiotherapy", retention_years=-1)


def test_a_name_at_the_identity_provider_claims_an_account_only_once(site):
    def rename(sso_name, member=site.reviewer):
        services.change_user(user=site.admin, member=member, full_name="", sso_name=sso_name)

    assert services.claim_account(subject="idp 1", sso_name="") is None
    rename("Duty.Physicist")
    with pytest.raises(InputError, match="Another user"):
        rename("duty.physicist", site.uploader)
    with pytest.raises(PermissionDenied):
        rename("mine", site.outsider)
    assert services.claim_account(subject="idp 1", sso_name="duty.physicist") == site.reviewer
    assert services.claim_account(subject="idp 2", sso_name="duty.physicist") is None
    assert services.claim_account(subject="idp 1", sso_name="renamed") == site.reviewer
    rename("")
    assert services.claim_account(subject="idp 1", sso_name="duty.physicist") is None
