"""Other installations than the test's own, opened in this process, and those that earlier releases wrote."""

import hashlib
import json
import sqlite3
import tarfile
from contextlib import closing, contextmanager
from copy import deepcopy
from pathlib import Path
from unittest.mock import patch

import dj_database_url
from django.apps import apps
from django.conf import settings
from django.db import connection, connections
from django.db.utils import ConnectionHandler
from django.test import Client, override_settings
from django.urls import reverse

from isowarp_platform import schema, storage
from isowarp_platform.backups.mirror import files_in, kept_folders
from isowarp_platform.backups.rows import kept_models
from isowarp_platform.jobs.broker import celery_app
from isowarp_platform.patients.models import Patient, Volume
from isowarp_platform.results.computations import computation_of
from isowarp_platform.results.models import Result

RELEASES = Path(__file__).parents[1] / "releases"


@contextmanager
def opened(data, database_url=None):
    """Inside, Django uses that data folder, with its SQLite file or with that PostgreSQL database."""
    data.mkdir(exist_ok=True)
    embedded = deepcopy(settings.EMBEDDED_DATABASE) | {"NAME": data / "isowarp.sqlite3"}
    embedded["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "init_command": "PRAGMA synchronous=OFF"}
    chosen = dj_database_url.parse(database_url, conn_max_age=None) if database_url else embedded
    usual = connections["default"]
    connections["default"] = ConnectionHandler({"default": chosen | {"CONN_MAX_AGE": None}})["default"]
    celery_app.cache_clear()
    try:
        with override_settings(DATA_FOLDER=data, AUDIT_KEY_FILE=data / "keys" / "audit", BROKER_URL=""):
            yield
    finally:
        connection.close()
        connections["default"] = usual
        celery_app.cache_clear()


def tables_copied_from(path):
    """Migrating takes seconds, so inside this a restore into SQLite copies an up-to-date database's tables instead."""
    with closing(sqlite3.connect(path)) as source:
        statements = source.execute("SELECT sql FROM sqlite_master WHERE type != 'trigger' AND name NOT LIKE 'sqlite%'")
        script = ";".join(sql for (sql,) in statements)
        applied = source.execute("SELECT * FROM django_migrations").fetchall()

    def create_tables(migrations):
        wanted = {(app, name) for _, app, name, _ in applied if app in schema.own_apps()}
        assert set(migrations) == wanted
        connection.connection.executescript(script)
        connection.connection.executemany("INSERT INTO django_migrations VALUES (?, ?, ?, ?)", applied)
        return apps

    return patch.object(schema, "create_tables", create_tables)


def unpacked(release, folder):
    """Gives the release's facts. `folder` gets its `data`, and from 0.3.0 on its `backup`."""
    with tarfile.open(RELEASES / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "data" / "facts.json").rename(folder / "facts.json").read_text())


def contents():
    """Every row by its table and key, and every file's hash. Rows are text, so that 1 is not 1.0, nor 0.0 -0.0."""
    found = {name: storage.file_sha256(storage.folder(name)) for name, _ in files_in(kept_folders())}
    for table, model in kept_models(apps).items():
        for row in model._base_manager.values("pk", *(field.attname for field in model._meta.fields)):
            values = {name: bytes(value) if isinstance(value, memoryview) else value for name, value in row.items()}
            found[table, row["pk"]] = storage.canonical_json(values)
    return found


def signed_in(facts):
    browser = Client(headers={"Host": "localhost"})
    assert browser.post("/sign-in/", {"username": "physicist", "password": facts["password"]}).status_code == 302
    return browser


def with_token(facts):
    return Client(headers={"Host": "localhost", "Authorization": f"Bearer {facts['token']}"})


def slices_shown(browser):
    """The hash of a slice of each volume, and of each registration's warped image."""
    paths = [f"/volumes/{one.id}/slice/?channels=fixed&axis=0&index=0" for one in Volume.objects.all()]
    registrations = Result.objects.filter(kind="registration")
    paths += [f"/results/{one.id}/slice/?channels=warped&axis=0&index=3" for one in registrations]
    return {path: hashlib.sha256(content).hexdigest() for path, content in fetched(browser, paths).items()}


def pages_shown(browser):
    paths = ["/", "/results/", "/history/", "/audit/", *(f"/patients/{one.id}/" for one in Patient.objects.all())]
    requests = [computation_of(result.job) for result in Result.objects.select_related("job")]
    return fetched(browser, paths + [reverse(request.page_name, args=[request.id]) for request in requests])


def fetched(client, paths):
    answers = {path: client.get(path) for path in paths}
    assert [path for path, answer in answers.items() if answer.status_code != 200] == []
    return {path: answer.getvalue() for path, answer in answers.items()}


def assert_answers_as_the_release_did(facts):
    api = with_token(facts)
    for path, content in fetched(api, facts["answers"]).items():
        assert_contains(json.loads(content), facts["answers"][path], path)
    export = api.post(f"/api/results/{facts['exported']['result']}/exports", {}, content_type="application/json")
    assert hashlib.sha256(export.getvalue()).hexdigest() == facts["exported"]["sha256"]


def assert_contains(now, then, where):
    """Answers may have gained members, but none has gone or changed."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_contains(now[name], value, f"{where}.{name}")
    elif isinstance(then, list):
        for new, old in zip(now, then, strict=True):
            assert_contains(new, old, where)
    else:
        assert now == then, (where, now, then)
