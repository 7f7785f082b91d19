"""Walks every API route as each kind of user. A new route fails here until it has a rule."""

import json
import re
from pathlib import Path
from string import Template

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client

from isowarp_platform.accounts.models import Role
from isowarp_platform.accounts.services import create_token
from isowarp_web.urls import api
from tests.access.rules import gathered
from tests.support.platform_data import PATIENT_ID

RULES = gathered("API_RULES")


def call(client, route, ids):
    retrying = route.replace("{job_id}/retry", "{cancelled_id}/retry")
    method, path = retrying.replace("{result_id}/countersignatures", "{waiting_id}/countersignatures").split()
    path = "/api" + path.format(name="field.nii.gz", **ids)
    body = Template(json.dumps(RULES[route].body).replace('"{', '"${')).substitute(ids)
    with transaction.atomic():
        if RULES[route].send:
            response = RULES[route].send(client, path)
        elif route in ("POST /uploads/{upload_id}/files", "POST /landmarks/read"):
            response = client.post(path, {"file": SimpleUploadedFile("points.csv", b"1,2,3,4,5,6")})
        elif "dicomweb" in route:
            parts = b"--cut\r\nContent-Type: application/dicom\r\n\r\n%b\r\n--cut--" % Path("object.dcm").read_bytes()
            response = client.post(path, parts, 'multipart/related; type="application/dicom"; boundary=cut')
        elif method == "GET":
            response = client.get(path)
        else:
            response = getattr(client, method.lower())(path, body, content_type="application/json")
        transaction.set_rollback(True)
    return response


def client_of(user):
    return Client(headers={"Authorization": f"Bearer {create_token(user=user, name='walk')[1]}"})


def test_every_route_has_a_rule():
    routes = {
        f"{method} {re.sub('(uuidstr|int):', '', path)}"
        for _, router in api._routers
        for path, view in router.path_operations.items()
        for operation in view.operations
        for method in operation.methods
    }
    assert routes == set(RULES)


def test_every_route_refuses_the_anonymous(ids):
    for client in (Client(), Client(headers={"Authorization": "Bearer isowarp_wrong"})):
        assert {route: call(client, route, ids).status_code for route in RULES} == dict.fromkeys(RULES, 401)
        assert {client.get(path).status_code for path in ("/api/docs", "/api/openapi.json")} == {302}


def test_another_department_finds_nothing(site, ids):
    client = client_of(site.outsider)
    for route, rule in RULES.items():
        response = call(client, route, ids)
        assert response.status_code in ((404,) if rule.names_object else (200, 201, 204)), route
        assert not [
            secret for secret in (*ids.values(), PATIENT_ID) if isinstance(secret, str) and secret in response.text
        ], route
        if (
            response.content
            and "count" in response.json()
            and route not in ("GET /departments", "GET /users", "GET /tokens", "GET /audit")
        ):
            assert response.json()["count"] == 0, route


@pytest.mark.parametrize("role", Role.values)
def test_each_role_can_do_exactly_what_its_rules_say(site, ids, role):
    client = client_of(getattr(site, role))
    expected = {route: (200, 201, 204) if role in rule.roles else (rule.refusal,) for route, rule in RULES.items()}
    answers = {route: call(client, route, ids).status_code for route in RULES}
    assert [f"{route}: {status}" for route, status in answers.items() if status not in expected[route]] == []
