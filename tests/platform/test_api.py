import hashlib
import re
from types import SimpleNamespace

import pytest
from django.contrib.staticfiles import finders
from django.test import Client

from isowarp.settings import METHODS
from isowarp_platform import screening
from isowarp_platform.audit.models import Event
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import request_registration
from tests.support.platform_data import queued_registration, stored_result


@pytest.fixture
def signed_in(site, client):
    client.force_login(site.admin)
    return client


def test_a_session_needs_its_csrf_token_to_write(site):
    client = Client(enforce_csrf_checks=True)
    client.force_login(site.uploader)
    request = {"path": "/api/tokens", "data": {"name": "script"}, "content_type": "application/json"}
    assert client.post(**request).status_code == 403
    client.get("/api/docs")
    assert client.post(**request, headers={"X-CSRFToken": client.cookies["csrftoken"].value}).status_code == 201


def test_the_docs_page_loads_only_our_own_files(signed_in):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', signed_in.get("/api/docs").text)
    assert addresses
    assert all(address.startswith("/static/") and finders.find(address[8:]) for address in addresses)


def test_the_schema_describes_every_method_and_setting(signed_in):
    schemas = signed_in.get("/api/openapi.json").json()["components"]["schemas"]
    for method in METHODS.values():
        defaults = {name: field.get("default") for name, field in schemas[method.__name__]["properties"].items()}
        assert defaults == method().record() | {"name": None}


def test_a_method_is_stored_with_its_defaults_and_a_wrong_setting_is_named(site, signed_in, tmp_path):
    first = queued_registration(site, tmp_path)

    def post(method):
        body = {"fixed_id": first.fixed_id, "moving_id": first.moving_id, "method": method}
        return signed_in.post("/api/registrations", body, content_type="application/json")

    assert post({"name": "rigid"}).json()["method"] == METHODS["rigid"]().record()
    refused = post({"name": "rigid", "smoothness": 3})
    assert refused.status_code == 422
    assert "smoothness" in refused.json()["detail"]


def test_lists_are_paged_with_a_constant_number_of_queries(site, signed_in, tmp_path, django_assert_max_num_queries):
    stored_result(site, tmp_path)
    first = Registration.objects.get()
    for _ in range(11):
        request_registration(user=site.uploader, fixed=first.fixed, moving=first.moving)
    for path in ("registrations", "jobs", "audit", "users", "uploads", "results"):
        signed_in.get(f"/api/{path}")  # The first look at a list is recorded in the trail.
        with django_assert_max_num_queries(10):
            assert signed_in.get(f"/api/{path}").json()["items"]
    page = signed_in.get("/api/registrations?limit=5&offset=10").json()
    assert (page["count"], len(page["items"]), page["items"][-1]["id"]) == (12, 2, str(first.id))
    assert signed_in.get("/api/registrations?limit=100000").status_code == 422


def test_a_download_has_the_recorded_hash_and_is_audited(site, signed_in, tmp_path):
    result = stored_result(site, tmp_path)
    response = signed_in.get(f"/api/results/{result.id}/files/field.nii.gz")
    assert hashlib.sha256(response.getvalue()).hexdigest() == result.file_hashes["field.nii.gz"]
    assert "unreviewed" in response["Content-Disposition"]
    assert "no-store" in response["Cache-Control"]
    assert Event.objects.get(kind="downloaded").details["file"] == "field.nii.gz"
    assert {signed_in.get(f"/api/results/{result.id}/files/{name}").status_code for name in ("..", "viewer")} == {404}


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        (r'{"name": ["a\u0000b"]}', 400, "holds a NUL"),
        (r'{"a\ud800b": 1}', 400, "surrogate"),
        ('{"name": 1e999}', 400, "infinity"),
        ('{"name": "a", "name": "b"}', 400, "sets name twice"),
        ('{"name":\n}', 400, "line 2, column 1"),
        ("[" * 32 + "0" + "]" * 32, 422, "body"),
        ("[" * 33 + "0" + "]" * 33, 400, "more than 32 deep"),
        (" " * (8 * 2**20 + 1), 413, "8 MiB"),
    ],
    ids=range(8),
)
def test_a_body_that_cannot_be_stored_or_is_past_a_limit_is_refused_with_the_reason(signed_in, body, status, reason):
    response = signed_in.post("/api/tokens", body, content_type="application/json")
    assert (response.status_code, reason in response.json()["detail"]) == (status, True)


def test_a_bad_address_is_refused_in_the_same_form(signed_in):
    for path, status in (
        ("patients/7", 404),
        (f"jobs?offset={2**63}", 422),
        (f"audit?offset={2**63}", 422),
        ("audit?kind=%00", 400),
    ):
        response = signed_in.get(f"/api/{path}")
        assert (response.status_code, list(response.json())) == (status, ["detail"])


def test_a_user_past_the_rate_waits_for_the_next_minute_and_holds_nobody_else_up(site, signed_in, monkeypatch):
    monkeypatch.setattr(screening, "REQUESTS_A_MINUTE", 2)
    monkeypatch.setattr(screening, "time", SimpleNamespace(time=lambda: 45))
    answers = [signed_in.get("/api/me") for _ in range(3)]
    assert ([answer.status_code for answer in answers], answers[2]["Retry-After"]) == ([200, 200, 429], "15")
    other = Client()
    other.force_login(site.reviewer)
    assert other.get("/api/me").status_code == 200
    screening.time.time = lambda: 60
    assert signed_in.get("/api/me").status_code == 200
