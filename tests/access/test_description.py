"""Every operation of the OpenAPI description, driven in this process: no server error, and answers as described."""

import json
import random
import re
import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import fields
from string import Template

import schemathesis
from django.core import signals
from django.db import close_old_connections, transaction
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from schemathesis import GenerationMode, checks
from schemathesis.core import NOT_SET
from schemathesis.core.failures import FailureGroup

from isowarp.settings.motion import Tracking
from isowarp.settings.segmentation import MultiAtlas
from isowarp.settings.tolerances import Tolerances
from isowarp.settings.xray import Locating
from isowarp_platform.accounts.models import Role
from isowarp_platform.accounts.services import create_token
from isowarp_platform.wsgi import application
from isowarp_web.urls import api
from tests.access.rules import gathered
from tests.support.awkward import NUMBERS, SHAPES, TEXTS, examples, offline, trying, where
from tests.support.platform import add_user

RULES = gathered("API_RULES")
CHECKS = [checks.status_code_conformance, checks.content_type_conformance, checks.response_schema_conformance]
UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
FREE_FORM = {"locations": Locating, "trackings": Tracking, "streams": Tracking, "tolerances": Tolerances}
"""The members of the objects that the description leaves open, by the route's last word."""
FREE_FORM |= dict.fromkeys(("segmentations", "validations"), MultiAtlas)
schemathesis.serializer.alias("multipart/related", "application/octet-stream")


class Driver:
    """Sends requests as a user with every role, undoes each, and lists what went wrong."""

    def __init__(self, token, ids):
        self.token, self.ids, self.faults, self.statuses = token, ids, {}, Counter()
        self.description = json.loads(json.dumps(api.get_openapi_schema(), default=str))
        config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
        schema = schemathesis.openapi.from_dict(self.description, config=config)
        self.operations = [found.ok() for found in schema.get_all_operations()]

    def valid(self, operation):
        """The path and the body with which the access walk succeeds."""
        rule = RULES[operation.label.replace("/api", "", 1)]
        known = {"name": "field.nii.gz"} | self.ids
        if operation.path.endswith("/countersignatures"):
            known["result_id"] = known["waiting_id"]
        body = json.loads(Template(json.dumps(rule.body).replace('"{', '"${')).substitute(known))
        return {name: known[name] for name in re.findall(r"{(\w+)}", operation.path)}, body

    def with_real_ids(self, value, name, valid):
        """A made-up ID would end every request at its 404."""
        if isinstance(value, dict):
            return {key: self.with_real_ids(inner, key, valid) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.with_real_ids(inner, name, valid) for inner in value]
        if not (isinstance(value, str) and UUID.fullmatch(value)):
            return value
        real = valid.get(name) or self.ids.get(name.removesuffix("s")) or self.ids["structure_id"]
        return real[0] if isinstance(real, list) else real

    def send(self, case):
        self.case = case
        with transaction.atomic():
            response = case.call(app=application, headers={"Authorization": f"Bearer {self.token}"})
            transaction.set_rollback(True)
        self.statuses[response.status_code] += 1
        if response.status_code < 500:
            try:
                case.validate_response(response, checks=CHECKS)
            except FailureGroup as group:
                self.note(f"{case.operation.label}: {group.exceptions[0].title}", group.exceptions[0].message)

    def note_crash(self, **_):
        self.note(where(sys.exception()), sys.exception())

    def note(self, fault, detail):
        sent = f"{self.case.operation.label} {self.case.query!r:.200} {self.case.body!r:.300}"
        self.faults.setdefault(fault, f"{detail!s:.300} <- {sent}")


@contextmanager
def driving(site, ids):
    driver = Driver(create_token(user=add_user(site.department, "everything", *Role), name="test")[1], ids)
    # As Django's test client does, since closing the connection would end the test's transaction.
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)
    signals.got_request_exception.connect(driver.note_crash)
    try:
        with offline():
            yield driver
    finally:
        signals.got_request_exception.disconnect(driver.note_crash)
        for signal in (signals.request_started, signals.request_finished):
            signal.connect(close_old_connections)


def send_generated(driver, operation):
    """Schemathesis's requests, fitting the description or not; each whole, and laid in part over a valid one."""
    path, valid = driver.valid(operation)
    modes = GenerationMode if operation.body or operation.query else [GenerationMode.POSITIVE]

    @trying(2)
    @given(st.one_of(*(operation.as_strategy(mode, path_parameters=path) for mode in modes)), st.randoms())
    def send(case, chance):
        case.query = driver.with_real_ids(case.query, "", valid)
        if isinstance(case.body, dict) and case.media_type == "application/json":
            made_up, share = driver.with_real_ids(case.body, "", valid), chance.choice((0.3, 1))
            case.body = valid | {name: value for name, value in made_up.items() if chance.random() <= share}
        driver.send(case)

    send()


def spoilt(schema, valid, components):
    """Copies of a valid value, each with an awkward value in one of the places that its schema has."""
    schema = components[schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
    if "anyOf" in schema or "oneOf" in schema:
        for option in schema.get("anyOf") or schema["oneOf"]:
            yield from spoilt(option, valid, components)
    elif "properties" in schema:
        named = {key: part["const"] for key, part in schema["properties"].items() if "const" in part}
        valid = dict.fromkeys(schema.get("required", ()), (1, 2, 3)) | (valid or {}) | named
        for name, part in schema["properties"].items():
            yield from (valid | {name: value} for value in spoilt(part, valid.get(name), components))
    elif "prefixItems" in schema:
        for value in spoilt(schema["prefixItems"][0], None, components):
            yield [value] * len(schema["prefixItems"])
    elif schema.get("type") == "array":
        yield from ([], (valid or []) * 2)
        yield from ([value] for value in spoilt(schema["items"], valid and valid[0], components))
    elif schema.get("type") == "object":
        yield from ({text: text} for text in TEXTS)
    elif schema.get("type") in ("integer", "number"):
        yield from NUMBERS
    elif schema.get("type") == "string" and "enum" not in schema and schema.get("format") != "uuid":
        yield from TEXTS


def awkward_cases(driver, operation):
    path, valid = driver.valid(operation)
    raw, components = operation.definition.raw, driver.description["components"]["schemas"]
    schema = raw.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
    usual = {"path_parameters": path, "body": valid if schema else NOT_SET}
    for parameter in raw["parameters"]:
        part = {"query": "query", "path": "path_parameters"}[parameter["in"]]
        if "uuid" not in str(parameter["schema"]) and parameter["name"] not in ("limit", "offset"):
            texts = [text for text in TEXTS if part == "query" or re.fullmatch(r"[^/\r\n]+", text)]
            yield from (usual | {part: usual.get(part, {}) | {parameter["name"]: text}} for text in texts)
    yield from (usual | {"body": body} for body in spoilt(schema or {}, valid, components))
    if settings := FREE_FORM.get(operation.path.split("/")[-1]) if schema else None:
        member = "values" if settings is Tolerances else "settings"
        for field in fields(settings):
            yield from (usual | {"body": valid | {member: {field.name: odd}}} for odd in (*NUMBERS, *SHAPES, "x"))


def test_no_request_causes_a_server_error_or_an_answer_that_is_not_described(site, ids):
    with driving(site, ids) as driver:
        for operation in driver.operations:
            send_generated(driver, operation)
        awkward = [(operation, case) for operation in driver.operations for case in awkward_cases(driver, operation)]
        for operation, case in random.Random(0).sample(awkward, min(examples(150), len(awkward))):
            driver.send(operation.Case(**case))
    print(f"{len(driver.operations)} operations answered {dict(sorted(driver.statuses.items()))}")
    assert not driver.faults, "\n".join(f"{fault}: {detail}" for fault, detail in driver.faults.items())
    assert len(driver.operations) == len(RULES)
    assert sum(count for status, count in driver.statuses.items() if status < 300) > driver.statuses.total() / 4


def test_no_two_schemas_share_a_name():
    """One would take the other's place in the description."""

    def descendants(model):
        return [one for child in model.__subclasses__() for one in (child, *descendants(child))]

    described = api.get_openapi_schema()["components"]["schemas"]
    ours = {model for model in descendants(BaseModel) if model.__module__.startswith("isowarp")}
    names = Counter(model.__name__ for model in ours if model.__name__ in described)
    assert [name for name, count in names.items() if count > 1] == []
