import json

from django.db import connection
from django.http import HttpResponse

from isowarp_platform.accounts.models import Role
from isowarp_platform.jobs.models import Job, JobKind, JobState
from isowarp_platform.patients.models import Outcome, UploadFile
from tests.access.rules import ADMINS, ALL, ANYONE, Rule, listing
from tests.support.platform import add_user

AUDITORS = {"auditor", "admin"}


def download(client, path):
    """The walk reads whole answers."""
    response = client.get(path)
    whole = HttpResponse(response.getvalue(), response["Content-Type"], response.status_code)
    whole.json = lambda: json.loads(whole.content)
    return whole


def erase(client, path):
    """The walk's patient has an open conflict, which would stand in the way. The walk undoes all this."""
    UploadFile.objects.filter(outcome=Outcome.CONFLICT).update(outcome=Outcome.SET_ASIDE)
    Job.objects.filter(kind=JobKind.STAGING).update(state=JobState.SUCCEEDED)
    response = client.post(path, {"ground": "requested"}, content_type="application/json")
    connection.check_constraints()  # No area's rows may be left pointing at what went.
    return response


def rows(site, known):
    return {} if "user" in known else {"user": add_user(site.department, "member", Role.AUDITOR)}


NEW_USER = {"department_id": "{department_id}", "username": "new", "password": "long-and-unusual", "roles": ["auditor"]}
API_RULES = {
    "GET /me": listing(),
    "GET /departments": listing(),
    "POST /departments": listing(ADMINS, {"name": "New"}),
    "PUT /departments/{department_id}": Rule(ADMINS, {"name": "Renamed", "retention_years": 10}),
    "PUT /users/{user_id}": Rule(ADMINS, {"full_name": "Duty physicist", "sso_name": ""}, refusal=404),
    "POST /users/{user_id}/unlock": Rule(ADMINS, refusal=404),
    "GET /users": listing(),
    "POST /users": Rule(ADMINS, NEW_USER),
    "PUT /users/{user_id}/roles": Rule(ADMINS, {"department_id": "{department_id}", "roles": []}, refusal=404),
    "PUT /users/{user_id}/active": Rule(ADMINS, {"is_active": False}, refusal=404),
    "PUT /users/{user_id}/password": Rule(ADMINS, {"password": "long-and-unusual"}, refusal=404),
    "GET /tokens": listing(),
    "POST /tokens": listing(ALL, {"name": "script"}),
    "DELETE /tokens/{token_id}": Rule(ADMINS, refusal=404),
    "GET /audit": listing(AUDITORS),
    "GET /audit/head": listing(AUDITORS),
    "GET /audit/export": Rule(AUDITORS, names_object=False, send=download),
    "GET /history": listing(AUDITORS),
    "GET /history/trends": listing(AUDITORS),
    "GET /history/export": Rule(AUDITORS, names_object=False, send=download),
    "GET /patients/{patient_id}/erasure": Rule(ADMINS),
    "POST /patients/{patient_id}/erasure": Rule(ADMINS, send=erase),
}
PAGE_RULES = {
    "sign_in": ("get", ANYONE),
    "sign_out": ("post", ANYONE),
    "password": ("get", ANYONE),
    "tokens": ("get", ANYONE),
    "revoke_token": ("post", {"uploader", "admin"}),
    "audit": ("get", AUDITORS | {"outsider"}),
    "history": ("get", AUDITORS | {"outsider"}),
    "session": ("get", ANYONE),
    "users": ("get", ADMINS | {"outsider"}),
    "new_user": ("get", ADMINS | {"outsider"}),
    "user": ("get", ADMINS),
    "user_account": ("post", ADMINS),
    "departments": ("get", ADMINS | {"outsider"}),
    "department": ("get", ADMINS),
    "erase_patient": ("get", ADMINS),
}
