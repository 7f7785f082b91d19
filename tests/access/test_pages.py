"""Every page against every kind of user. A route with no rule here fails.

A rule's method is "get", "post", or "follow" for a GET that redirects.
"""

import re
from itertools import product
from urllib.parse import urlsplit

from django.db import transaction
from django.test import Client
from django.urls import URLPattern

from isowarp_web.urls import urlpatterns
from tests.access.rules import ANYONE, MEMBERS, gathered

RULES = gathered("PAGE_RULES")
PAGES = [pattern for pattern in urlpatterns if isinstance(pattern, URLPattern)]
HANDLER = Client().handler
ACCEPTANCE = {"verdict": "accepted", "level": 1, "permitted_uses": ["contouring"]}
SLICE = {"channels": "fixed", "axis": 0, "index": 0}


def client_of(user):
    """One that has loaded its middleware already, which takes longer than most pages do."""
    client = Client()
    client.handler = HANDLER
    if user:
        client.force_login(user)
    return client


def ask(user, method, address, data=SLICE):
    client = client_of(user)
    with transaction.atomic():
        response = client.post(address, data) if method == "post" else client.get(address, data)
        response.body = response.getvalue()
        transaction.set_rollback(True)
    return response


def test_every_route_has_a_rule():
    assert {page.name for page in PAGES} == set(RULES)
    assert [str(other.pattern) for other in urlpatterns if other not in PAGES] == ["api/"]


def test_anonymous_users_are_sent_to_sign_in(addresses):
    for name in RULES.keys() - {"sign_in"}:
        for method in ("get", "post"):
            response = ask(None, method, addresses[name])
            assert (response.status_code, urlsplit(response["Location"]).path) == (302, addresses["sign_in"]), name


def test_each_role_reaches_only_what_its_rule_allows(site, addresses):
    for username, (name, (method, allowed)) in product(sorted(ANYONE), RULES.items()):
        response = ask(getattr(site, username), method, addresses[name])
        if username in allowed:
            assert response.status_code == {"get": 200, "post": 302, "follow": 302}[method], (username, name)
            assert ("no-store" in response["Cache-Control"]) == (name != "plotly_script"), name
        else:
            assert response.status_code in ((404,) if username == "outsider" else (403, 404)), (username, name)
        if username == "outsider" and name != "plotly_script":
            assert b"secret" not in response.body.lower(), name
        if method == "post":
            assert ask(getattr(site, username), "get", addresses[name]).status_code == 405, name


def test_only_a_reviewer_of_the_department_can_decide(site, addresses):
    answers = {
        username: ask(getattr(site, username), "post", addresses["registration"], ACCEPTANCE).status_code
        for username in ANYONE
    }
    assert answers == {"reviewer": 302, "uploader": 403, "auditor": 403, "admin": 403, "outsider": 404}


def test_pages_offer_only_what_the_role_may_do(site, addresses):
    offers = {
        "worklist": ("new_upload", "audit", "cancel_job", "network"),
        "patient": ("new_registration", "new_propagation", "new_accumulation", "import_reg"),
        "registration": ("download", "new_propagation", "new_accumulation"),
        "dose": ("compute_histograms",),
    }
    for username in MEMBERS:
        for page, names in offers.items():
            text = ask(getattr(site, username), "get", addresses[page]).text
            for name in names:
                assert bool(re.search(f'"{addresses[name]}["?]', text)) == (username in RULES[name][1]), (
                    username,
                    name,
                )
        assert (b">Accept<" in ask(getattr(site, username), "get", addresses["registration"]).body) == (
            username == "reviewer"
        )
