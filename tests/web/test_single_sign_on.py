"""Single sign-on against a provider on loopback. It changes Django's apps, so it runs in a process of its own."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import requests

from tests.support.identity_provider import CLIENT_ID, CLIENT_SECRET, Provider

WITHOUT_THE_EXTRA = """
import os, sys
sys.modules["allauth"] = None
from isowarp_platform.startup import configure
configure()
from django.urls import reverse
reverse("sign_in")
from isowarp_platform.environment import identity_provider
os.environ.update(ISOWARP_OIDC_ISSUER="https://idp.invalid", ISOWARP_OIDC_CLIENT_ID="isowarp")
identity_provider()
"""


def python(data, *arguments):
    from tests.support.platform_server import ROOT, environment

    return subprocess.run([sys.executable, *arguments], env=environment(data), cwd=ROOT, capture_output=True, text=True)


def test_only_people_whom_an_admin_named_get_in(transactional_db, tmp_path):
    from django.db import connection

    if connection.vendor == "sqlite":  # Migrating from nothing would take longer than all the rest.
        connection.ensure_connection()
        with closing(sqlite3.connect(tmp_path / "isowarp.sqlite3")) as copy:
            connection.connection.backup(copy)
    run = python(tmp_path, "-m", "tests.web.test_single_sign_on")
    assert run.returncode == 0, run.stderr


def test_without_the_extra_every_page_loads_and_a_provider_is_refused_in_a_sentence(tmp_path):
    last_line = python(tmp_path, "-c", WITHOUT_THE_EXTRA).stderr.splitlines()[-1]
    assert last_line.endswith("needs the extra `oidc`: in Isowarp's folder, run pip install '.[oidc]'.")


def sign_in_in_every_way(provider):
    from django.test import Client

    from isowarp_platform.accounts import services
    from isowarp_platform.accounts.models import User
    from isowarp_platform.audit.models import Event

    def browser():
        return Client(headers={"Host": "localhost"})

    def callback(client, target="/patients/", **claims):
        provider.claims = claims
        to_provider = client.get("/sign-in/oidc/", {"next": target})["Location"]
        assert to_provider.startswith(provider.issuer)
        assert "prompt=login" in to_provider
        return requests.get(to_provider, allow_redirects=False, timeout=30).headers["Location"]

    def lands_on(target="/patients/", **claims):
        client = browser()
        page = client.get(callback(client, target, **claims), follow=True)
        return page.request["PATH_INFO"] if client.get("/api/me").status_code == 200 else page.text

    department = services.create_department(user=None, name="Radiotherapy")
    details = {"username": "physicist", "password": "", "sso_name": "Duty.Physicist", "roles": ["reviewer"]}
    member = services.create_user(user=None, department=department, **details)
    theirs = {"sub": "1", "preferred_username": "duty.physicist", "email": "duty@hospital.invalid"}
    assert "Continue with single sign-on" in browser().get("/sign-in/").text
    assert "no account in Isowarp" in lands_on(sub="2", preferred_username="physicist")
    assert lands_on(**theirs) == "/patients/"
    assert lands_on("//elsewhere.invalid/", sub="1", preferred_username="renamed") == "/"
    assert "no account in Isowarp" in lands_on(**theirs | {"sub": "2"})
    assert "did not confirm" in browser().get(callback(browser(), **theirs), follow=True).text
    for provider.token_claims in ({"aud": "another"}, {"iss": "http://127.0.0.1:1"}, {"exp": 1}, {"sub": "2"}):
        assert "did not confirm" in lands_on(**theirs), provider.token_claims
    provider.token_claims = {}
    services.set_active(user=None, member=member, active=False)
    assert "is deactivated" in lands_on(**theirs)
    provider.is_down = True
    assert "could not be reached" in browser().get("/sign-in/oidc/", follow=True).text
    assert (User.objects.count(), User.objects.get().has_usable_password()) == (1, False)
    assert [event.details["method"] for event in Event.objects.filter(kind="signed_in")] == ["sso", "sso"]
    assert Event.objects.filter(kind="sign_in_failed").count() == 4


if __name__ == "__main__":
    from isowarp_platform.startup import prepare

    running = Provider()
    os.environ.update(
        ISOWARP_OIDC_ISSUER=running.issuer, ISOWARP_OIDC_CLIENT_ID=CLIENT_ID, ISOWARP_OIDC_CLIENT_SECRET=CLIENT_SECRET
    )
    prepare()
    sign_in_in_every_way(running)
