"""Requests past each limit, for limits.py, through the web application in this process. Each is undone."""

import json
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.db.models import Model
from django.test import Client
from django.urls import reverse

from benchmarks.limits import Attempt, Case
from isowarp.errors import InputError
from isowarp.geometry import Grid
from isowarp.io.limits import MAX_FILES
from isowarp_platform.accounts.services import create_token
from isowarp_platform.accounts.throttling import FAILURES_FOR_A_USERNAME
from isowarp_platform.api import api
from isowarp_platform.jobs.services import MOST_WAITING
from isowarp_platform.motion import streams
from isowarp_platform.network.services import MAX_NODES, add_caller, add_destination
from isowarp_platform.network.stow import MAX_UNREADABLE_PARTS
from isowarp_platform.patients.services import MAX_OFFERED_FILES, MAX_UPLOAD_BYTES, open_upload
from isowarp_platform.protocols.services import MAX_PROTOCOLS, Steps, add_protocol
from isowarp_platform.reviews.services import MAX_COMMENTS, add_comment
from isowarp_platform.reviews.terms import MAX_COMMENT_LENGTH
from isowarp_platform.screening import REQUESTS_A_MINUTE, UserRate
from tests.support.platform import Site
from tests.support.reviewable import add_patient, add_queued, finish


class Requests:
    """Each method brings the installation to a limit, and returns the request that goes past it."""

    def __init__(self) -> None:
        settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
        self.site = Site.create()
        self.user, self.department = self.site.admin, self.site.department
        self.ours = {"user": self.user, "department": self.department}
        self.patient = add_patient(self.site)
        self.registration = finish(add_queued(self.site, self.patient))
        self.upload = open_upload(**self.ours)
        token = create_token(user=self.user, name="limits")[1]
        self.client = Client(headers={"Authorization": f"Bearer {token}", "Host": "localhost"})
        self.client.get("/api/me")

    def asking(
        self, path: str, body: Any, media_type: str | None = "application/json", method: str = "post"
    ) -> Attempt:
        content = json.dumps(body) if media_type and isinstance(body, dict) else body

        def ask() -> None:
            typed = {"content_type": media_type} if media_type else {}
            answer = getattr(self.client, method)(f"/api{path}", content, **typed)
            if 400 <= answer.status_code < 500:
                faults = answer.json()["detail"].split("; body.")  # the others are of members that were left out
                raise InputError(f"{answer.status_code}: {max(faults, key=lambda fault: 'at most' in fault)}")

        return ask

    def filled(self, count: int, add: Callable[[int], object]) -> Attempt:
        for number in range(count):
            add(number)
        return partial(add, count)

    def too_fast(self) -> Attempt:
        time.sleep(max(0, time.time() % 60 - 55) and 5)
        request: Any = SimpleNamespace(auth=self.user)
        self.filled(REQUESTS_A_MINUTE, lambda _: UserRate().allow_request(request))
        return self.asking("/me", None, None, "get")

    def guessing(self) -> Attempt:
        def sign_in(_: int) -> None:
            answer = self.client.post(reverse("sign_in"), {"username": "admin", "password": "wrong"})
            if answer.status_code == 429:
                raise InputError("429: the page that says that the name is locked.")

        return self.filled(FAILURES_FOR_A_USERNAME - 1, sign_in)

    def full_upload(self, **held: int) -> Attempt:
        type(self.upload).objects.update(**held)
        return self.asking(f"/uploads/{self.upload.id}/files", {"file": SimpleUploadedFile("a", b"a")}, None)

    def full_queue(self) -> Attempt:
        waiting = add_queued(self.site, self.patient)
        copy(waiting.job, MOST_WAITING - 1)
        return self.asking("/registrations", {"fixed_id": str(waiting.fixed_id), "moving_id": str(waiting.moving_id)})

    def open_stream(self, _: int = 0, rows: int = 16) -> Any:
        return streams.open_stream(user=self.user, patient=self.patient, grid=Grid((1, rows, 512)))

    def full_stream(self) -> Attempt:
        stream = self.open_stream()
        copy(stream.frames.create(time_s=0, voxels=b"", with_fields=False), streams.MOST_WAITING - 1)
        return self.asking(f"/streams/{stream.id}/frames?time_s=1", b"", "application/octet-stream")

    def comment(self, text: str, earlier: int = 0) -> Attempt:
        copy(add_comment(user=self.user, result=self.registration.result, text="Seen."), earlier)
        return self.asking(f"/results/{self.registration.result.id}/comments", {"text": text})

    def described_lists(self) -> Iterator[tuple[str, str, Callable[[], Attempt]]]:
        """Every list in a request's body to which the OpenAPI description gives a longest length."""
        description = api.get_openapi_schema()
        for path, operations in description["paths"].items():
            content = operations.get("post", {}).get("requestBody", {}).get("content", {})
            name = content.get("application/json", {}).get("schema", {}).get("$ref", "").split("/")[-1]
            route = path.removeprefix("/api")
            for member, schema in description["components"]["schemas"].get(name, {}).get("properties", {}).items():
                if (most := schema.get("maxItems")) and most != schema.get("minItems"):
                    address = re.sub(r"{\w+}", str(uuid4()), route)
                    ask = partial(self.asking, address, {member: [0] * (most + 1)})
                    yield f"{member} of POST {route}", f"at most {most} ", ask


def copy(row: Model, count: int) -> None:
    fields = {
        field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields if not field.primary_key
    }
    type(row)._default_manager.bulk_create(type(row)(**fields) for _ in range(count))


def undone(prepare: Callable[[], Attempt], _: Path) -> Attempt:
    """The process ends without committing."""
    transaction.atomic().__enter__()
    return prepare()


def request_cases() -> dict[str, Case]:
    with transaction.atomic():
        site = Requests()
    ask, fill, ours, files = site.asking, site.filled, site.ours, f"/uploads/{site.upload.id}/files"
    offer = [{"name": "a", "sha256": f"{number:064x}"} for number in range(MAX_OFFERED_FILES + 1)]
    stow, parts = f"/departments/{site.department.id}/dicomweb/studies", "multipart/related; boundary=cut"
    node = {"host": "127.0.0.1", "port": 11112}
    cases: list[tuple[str, str, Callable[[], Attempt]]] = [
        ("a request's body", "413", lambda: ask("/tokens", b" " * 2**26)),
        ("nesting in a request", "32 deep", lambda: ask("/tokens", b"[" * 2**22)),
        ("nesting in a request, after 8 MB of lists", "32 deep", lambda: ask("/tokens", wide_then_deep())),
        ("a request's fields", "413", lambda: ask(files, "a=&" * 20_001, "application/x-www-form-urlencoded")),
        ("a request's files", "413", lambda: ask(files, {"file": [SimpleUploadedFile("a", b"a")] * 101}, None)),
        ("a page of a list", "500", lambda: ask("/jobs?limit=501", None, None, "get")),
        ("requests in a minute", "429", site.too_fast),
        ("wrong passwords", "429", site.guessing),
        ("files in an upload", "100,000", lambda: site.full_upload(file_count=MAX_FILES)),
        ("bytes in an upload", "64 GiB", lambda: site.full_upload(size=MAX_UPLOAD_BYTES)),
        ("files in an offer", "5,?000", lambda: ask(f"/uploads/{site.upload.id}/offer", {"files": offer})),
        ("unreadable parts", "1,000", lambda: ask(stow, b"--cut\r\n\r\na\r\n" * 100 * MAX_UNREADABLE_PARTS, parts)),
        ("waiting jobs", "1,000", site.full_queue),
        ("voxels in a live frame", "262,144", lambda: partial(site.open_stream, rows=513)),
        ("open streams", "16", lambda: fill(streams.MOST_OPEN, site.open_stream)),
        ("waiting frames", "2,000", site.full_stream),
        ("a comment's length", "10,?000", lambda: site.comment("a" * (MAX_COMMENT_LENGTH + 1))),
        ("comments", "1,000", lambda: site.comment("Seen.", MAX_COMMENTS)),
        (
            "protocols",
            "100",
            lambda: fill(MAX_PROTOCOLS, lambda n: add_protocol(**ours, steps=Steps(f"P{n}", "CT", "MR"))),
        ),
        ("callers", "200", lambda: fill(MAX_NODES, lambda n: add_caller(**ours, **named(n), address="127.0.0.1"))),
        ("destinations", "200", lambda: fill(MAX_NODES, lambda n: add_destination(**ours, **named(n), **node))),
        *site.described_lists(),
    ]
    return {name: (expected, partial(undone, prepare)) for name, expected, prepare in cases}


def named(number: int) -> dict[str, Any]:
    return {"name": f"Node {number}", "ae_title": f"NODE{number}"}


def wide_then_deep() -> bytes:
    """About the most memory that a body within the limit of size can take."""
    return b"[" + b"[]," * 2_700_000 + b"[" * 40 + b"]" * 41
