import hashlib
import re

import pytest
from django.contrib.staticfiles import finders
from django.test import Client

from isowarp.settings import METHODS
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


def test_text_that_no_database_can_hold_is_refused(signed_in):
    for name in ("a\0b", "a\ud800b"):
        response = signed_in.post("/api/tokens", {"name": name}, content_type="application/json")
        assert response.status_code in (400, 422)
