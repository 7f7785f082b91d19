"""Throttling, the idle time-out, temporary passwords, and what the trail keeps of each."""

import time
from types import SimpleNamespace

import pytest
from django.test import Client

from isowarp.errors import InputError
from isowarp_platform import environment
from isowarp_platform.accounts import services, sessions, throttling
from isowarp_platform.audit.models import Event
from tests.support.platform import PASSWORD


def sign_in(client, password=PASSWORD, username="reviewer", address="127.0.0.1"):
    return client.post("/sign-in/", {"username": username, "password": password}, REMOTE_ADDR=address).status_code


def reasons(kind):
    return [event.details["reason"] for event in Event.objects.filter(kind=kind).order_by("sequence")]


@pytest.fixture
def wait(monkeypatch):
    clock = SimpleNamespace(ahead_s=0, time=lambda: time.time() + clock.ahead_s)
    monkeypatch.setattr(sessions, "time", clock)
    return lambda minutes: setattr(clock, "ahead_s", clock.ahead_s + 60 * minutes)


def test_guessing_locks_the_account_at_that_address_and_cannot_flood_the_trail(site, client):
    assert [sign_in(client, "wrong") for _ in range(7)] == [200] * 4 + [429] * 3
    assert (sign_in(client), sign_in(Client(), address="127.0.0.2")) == (429, 302)
    assert reasons("sign_in_failed") == ["wrong_password"] * 4 + ["locked_out"]
    assert throttling.locked_usernames() == {"reviewer"}
    services.unlock(user=site.admin, member=site.reviewer)
    assert sign_in(client) == 302


def test_trying_many_names_locks_the_address(site, client, monkeypatch):
    monkeypatch.setattr(throttling, "FAILURES_FOR_AN_ADDRESS", 3)
    assert [sign_in(client, username=name) for name in ("a", "b", "c", "reviewer")] == [200, 200, 429, 429]
    assert sign_in(client, address="127.0.0.2") == 302


def test_a_revoked_token_is_recorded_under_its_owner(site):
    token, secret = services.create_token(user=site.uploader, name="script")
    services.revoke_token(user=site.admin, token=token)
    client = Client(headers={"Authorization": f"Bearer {secret}"})
    assert [client.get("/api/me").status_code for _ in range(2)] == [401, 401]
    event = Event.objects.get(kind="token_refused")
    assert (event.subject_id, event.details["reason"]) == (site.uploader.id, "revoked")


@pytest.mark.parametrize("headers", [{"HX-Request": "true"}, {"X-Background": "1"}])
def test_polling_does_not_keep_a_session_alive(site, client, wait, headers):
    sign_in(client)
    wait(20)
    assert client.get("/account/session/", headers=headers).json()["left_s"] == pytest.approx(600, abs=60)
    wait(11)
    assert client.get("/api/me").status_code == 401
    assert reasons("signed_out") == ["idle"]
    assert "after 30 minutes without activity" in client.get("/sign-in/").text


def test_activity_keeps_a_session_alive_but_does_not_move_its_end(site, client, wait):
    sign_in(client)
    end = client.session.get_expiry_date()
    for _ in range(3):
        wait(20)
        assert client.get("/api/me").status_code == 200
    assert client.session.get_expiry_date() == end


def test_a_temporary_password_opens_nothing_until_it_is_replaced(site, client):
    def change(new):
        return client.post("/account/password/", {"current": PASSWORD, "new": new, "again": new})

    services.set_password(user=site.admin, member=site.reviewer, password=PASSWORD, temporary=True)
    sign_in(client)
    assert {client.get(path)["Location"] for path in ("/patients/", "/api/me")} == {"/account/password/"}
    assert "differs from the temporary" in change(PASSWORD).text
    change("quite-another-phrase")
    assert client.get("/api/me").status_code == 200


@pytest.mark.parametrize(
    ("issuer", "client_id", "cause"), [("https://idp.invalid", "", "needs both"), ("http://idp.invalid", "a", "https")]
)
def test_a_half_set_or_unencrypted_provider_is_refused(monkeypatch, issuer, client_id, cause):
    monkeypatch.setenv("ISOWARP_OIDC_ISSUER", issuer)
    monkeypatch.setenv("ISOWARP_OIDC_CLIENT_ID", client_id)
    with pytest.raises(InputError, match=cause):
        environment.identity_provider()


def test_pages_allow_no_inline_or_foreign_code(db, client):
    policy = client.get("/sign-in/")["Content-Security-Policy"].split("; ")
    none = [f"{name} 'none'" for name in ("base-uri", "object-src", "frame-ancestors")]
    assert sorted(policy) == sorted(["default-src 'self'", "form-action 'self'", *none])
