import subprocess
import sys
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from isowarp_platform import faults, storage
from isowarp_platform.jobs import presence
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.models import Job, Queue, Worker
from isowarp_platform.monitoring import counting
from isowarp_platform.patients.services import open_upload
from tests.support.jobs import empty_job
from tests.support.reviewable import add_patient, add_queued

TOKEN = "only-for-the-tests"
SCRAPER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def client(site):
    storage.folder().mkdir(exist_ok=True)
    return Client(raise_request_exception=False)


def without_database():
    def refuse(*_):
        raise OperationalError("connection refused")

    return connection.execute_wrapper(refuse)


def scraped(client):
    families = text_string_to_metric_families(client.get("/metrics", headers=SCRAPER).text)
    return {(one.name, *sorted(one.labels.values())): one.value for family in families for one in family.samples}


def test_probes_need_no_sign_in_host_name_or_https(client, settings):
    settings.SECURE_SSL_REDIRECT = True
    assert [client.get(path, headers={"Host": "192.0.2.7"}).status_code for path in ("/healthz", "/readyz")] == [
        200
    ] * 2


def test_readiness_names_what_is_missing_while_health_holds(client, settings, tmp_path):
    def missing():
        answer = client.get("/readyz")
        assert (answer.status_code, client.get("/healthz").status_code) == (503, 200)
        return [part for part, passed in answer.json().items() if not passed]

    with without_database():
        assert missing() == ["ready", "database", "schema"]
    MigrationRecorder(connection).record_applied("jobs", "9999_of_a_newer_release")
    settings.DATA_FOLDER = tmp_path / "not-mounted"
    assert missing() == ["ready", "schema", "data_folder"]


def test_metrics_are_off_until_a_token_is_set_and_then_need_it(site, client, settings):
    assert {client.get("/metrics", headers=given).status_code for given in ({}, SCRAPER)} == {404}
    settings.METRICS_TOKEN = TOKEN
    client.force_login(site.admin)
    assert {client.get("/metrics", headers=given).status_code for given in ({}, {"Authorization": "Bearer é"})} == {401}


def test_metrics_count_jobs_and_requests_and_name_nobody(site, client, settings):
    settings.METRICS_TOKEN = TOKEN
    patient = add_patient(site, "Phantom^Secret")
    jobs = [add_queued(site, patient).job for _ in range(4)]
    claim(jobs[0].id), claim(jobs[1].id).fail("No overlap.")
    presence.announce(presence.this_worker([Queue.ROUTINE]), "cpu")
    asked = ("isowarp_requests_total", "/patients/<uuid:patient_id>/", "302", "GET")
    before = scraped(client).get(asked, 0)
    client.get(f"/patients/{patient.id}/")
    found = scraped(client)
    names = ("waiting_jobs", "running_jobs", "failed_last_hour", "workers")
    assert [found[f"isowarp_queue_{name}", "routine"] for name in names] == [2, 1, 1, 1]
    assert (found[asked] - before, found["isowarp_workers", "busy"], found["isowarp_up", "broker"]) == (1, 1, 1)
    assert not [word for word in ("Secret", patient.id, site.department.name) if str(word) in str(found)]
    with without_database():
        assert scraped(client)["isowarp_up", "database"] == 0


def test_requests_are_added_up_over_processes():
    count = "from isowarp_platform.monitoring.counting import count_request; count_request('/', 'GET', 200, 0.3)"
    with counting.shared_counters():
        for _ in range(2):
            subprocess.run([sys.executable, "-c", count], check=True)
        found = {(one.name, one.labels.get("le")): one.value for metric in counting.counted() for one in metric.samples}
    assert found["isowarp_requests_total", None] == 2
    assert [found["isowarp_request_seconds_bucket", limit] for limit in ("0.25", "0.5")] == [0, 2]


def test_an_admin_sees_what_is_wrong_and_nothing_of_another_departments_work(site, client):
    theirs = claim(empty_job(site.other_department).id).job
    empty_job(site.other_department, "training")
    Job.objects.update(sent_at=timezone.now() - timedelta(minutes=3))
    presence.announce(presence.this_worker([Queue.ROUTINE]), "gpu: Mock #1")
    gone = {"host": "far", "pid": 1, "queues": ["training"], "version": "0.0.1", "clock_ahead_s": -90}
    Worker.objects.create(**gone, seen_at=timezone.now() - timedelta(minutes=2))
    client.force_login(site.admin)
    system, page = client.get("/api/system").json(), client.get("/system/").text
    assert {worker["state"] for worker in system["workers"]} == {"busy", "silent"}
    assert [(device["name"], device["busy"]) for device in system["devices"]] == [("gpu: Mock #1", 1)]
    for words in ("“training”, which no worker serves", "far has fallen silent", "another version", "clock of far"):
        assert words in " ".join(system["warnings"])
        assert words in page
    assert not [word for word in (theirs.id, site.other_department.name) if str(word) in f"{system}{page}"]


def test_a_database_that_is_away_is_answered_with_503(site, client):
    client.force_login(site.admin)
    with without_database():
        page, api = client.get("/patients/"), client.get("/api/patients")
    assert (page.status_code, api.status_code, api.json()) == (503, 503, {"detail": faults.DATABASE_AWAY})
    assert faults.DATABASE_AWAY in page.text


def test_an_upload_to_a_full_disk_is_answered_with_507_and_leaves_nothing(site, client, monkeypatch):
    upload = open_upload(user=site.uploader, department=site.department)
    monkeypatch.setattr(faults, "RESERVE_BYTES", 2**62)
    client.force_login(site.uploader)
    answer = client.post(f"/api/uploads/{upload.id}/files", {"file": SimpleUploadedFile("slice.dcm", b"bytes")})
    assert (answer.status_code, answer.json()) == (507, {"detail": faults.DISK_FULL})
    assert (upload.files.count(), list(upload.folder.iterdir())) == (0, [])
