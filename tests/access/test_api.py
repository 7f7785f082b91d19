"""Walks every API route as each kind of user. A new route fails here until it has a rule."""

import json
import re
from pathlib import Path
from string import Template

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client

from isowarp.io.rt.objects import UNREVIEWED
from isowarp_platform.accounts.models import Role
from isowarp_platform.accounts.services import create_token
from isowarp_platform.derivations.services import request_propagation
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.services import cancel_job
from isowarp_platform.network import calling
from isowarp_platform.network.services import add_caller, add_destination, request_sending
from isowarp_platform.patients.services import open_upload
from isowarp_platform.radiotherapy.services import request_histograms
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import request_registration
from isowarp_platform.reviews.services import decide
from isowarp_web.urls import api
from tests.access.areas.network import CALLER, DESTINATION
from tests.access.rules import gathered, identifiers
from tests.support.platform import add_user, queue_held
from tests.support.platform_data import PATIENT_ID, publish, write_scan
from tests.support.platform_rt import Scan, staged, two_scans

RULES = gathered("API_RULES")


@pytest.fixture
def ids(site, tmp_path, monkeypatch):
    """One of everything, in the first department. No destination is ever called."""
    monkeypatch.setattr(calling, "echo", lambda destination: None)
    fixed, moving = two_scans(tmp_path)
    loose = Scan.write(tmp_path / "absent", frame=fixed.image.grid.frame_of_reference).structures()
    site.upload(
        fixed.folder, moving.folder, moving.structures(), reg := fixed.reg(moving), dose := moving.dose(), loose
    )
    registration = Registration.objects.get()
    result = publish(claim(registration.job_id), reg=fixed.reg(moving, review=UNREVIEWED))
    decision = decide(user=site.reviewer, result=result, verdict="accepted")
    ours = {"user": site.admin, "department": site.department}
    destinations = [add_destination(**ours, **DESTINATION | {"name": name, "ae_title": name}) for name in "AB"]
    structures = [moving.structure()]
    pair = {"user": site.uploader, "fixed": registration.fixed, "moving": registration.moving}
    cancelled = request_registration(**pair).job
    cancel_job(user=site.uploader, job=cancelled)
    conflict = site.upload(*write_scan(tmp_path, name="Phantom^Other")).conflicts.get()
    upload = open_upload(user=site.uploader, department=site.department)
    upload.file_count = 1
    upload.save()
    member = add_user(site.department, "member", Role.AUDITOR)
    rows = {
        "department": site.department,
        "user": member,
        "token": create_token(user=member, name="theirs")[0],
        "patient": registration.patient,
        "volume": registration.fixed,
        "moving": registration.moving,
        "upload": upload,
        "conflict": conflict,
        "job": request_registration(**pair).job,
        "cancelled": cancelled,
        "registration": registration,
        "result": result,
        "decision": decision,
        "rt_object": staged(loose),
        "reg": staged(reg),
        "dose": staged(dose),
        "structure": structures[0],
        "histogram_set": request_histograms(user=site.uploader, dose=staged(dose), structures=structures),
        "derivation": request_propagation(user=site.uploader, registration=registration, structures=structures),
        "caller": add_caller(**ours, **CALLER | {"name": "Other", "ae_title": "OTHER"}),
        "destination": destinations[0],
        "sending": request_sending(user=site.uploader, result=result, destination=destinations[1]),
    }
    (tmp_path / "object.dcm").write_bytes(dose.read_bytes())
    monkeypatch.chdir(tmp_path)
    with queue_held():
        return identifiers(site, rows | {"study_uid": moving.image.provenance.study_uid})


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
