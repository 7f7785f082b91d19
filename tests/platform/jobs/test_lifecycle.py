import subprocess
import sys
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.db import connection, transaction
from django.utils import timezone

from isowarp.errors import InputError
from isowarp_platform import storage
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs import broker, services
from isowarp_platform.jobs.attempts import AttemptOverError, claim, claim_next
from isowarp_platform.jobs.models import Job, Queue
from isowarp_platform.jobs.services import cancel_job, enqueue, retry_job
from isowarp_platform.jobs.sweeper import MAX_LOSSES, sweep
from isowarp_platform.results.models import Result
from tests.support.platform_data import publish, queued_registration, write_scan
from tests.support.reviewable import add_queued


@pytest.fixture
def job(site, tmp_path):
    storage.folder().mkdir(exist_ok=True)
    return queued_registration(site, tmp_path).job


@pytest.fixture
def sent(monkeypatch):
    ids = []
    monkeypatch.setattr(broker, "send", lambda job: ids.append(job.id))
    return ids


def state(job):
    job.refresh_from_db()
    return job.state


def expire_leases():
    Job.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=1))


def test_the_message_is_sent_only_on_commit(job, sent, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        with transaction.atomic():
            enqueue(job)
            transaction.set_rollback(True)
        enqueue(job)
        assert not sent
    assert sent == [job.id]


@pytest.mark.embedded_only("It reads the embedded broker's table.")
def test_the_broker_carries_only_the_id_and_is_pruned(job):
    with broker.celery_app().connection_for_read() as connection:
        queue = connection.SimpleQueue(broker.celery_app().amqp.queues["routine"], no_ack=True)
        queue.clear()
        broker.send(job)
        message = queue.get_nowait()
        assert (message.headers["task"], message.payload[:2]) == ("isowarp.wake", [[str(job.id)], {}])
        rows = queue.channel.session.query(queue.channel.message_cls).filter_by(visible=False)
        assert rows.count() == 1
        sweep()
        assert rows.count() == 0


def test_a_job_is_claimed_once(job):
    assert [bool(claim(job.id)) for _ in range(2)] == [True, False]


def test_only_the_current_attempt_publishes(job):
    stalled = claim(job.id)
    expire_leases()
    sweep()
    current = claim(job.id)
    with pytest.raises(AttemptOverError):
        publish(stalled)
    stalled.fail("too late")
    result = publish(current)
    assert (state(job), job.attempt, Result.objects.get()) == ("succeeded", 2, result)
    assert list(storage.folder("results").iterdir()) == [result.folder]


def test_a_renewed_lease_keeps_the_job_and_its_scratch_folder(job):
    attempt = claim(job.id)
    attempt.scratch.mkdir(parents=True)
    expire_leases()
    attempt.renew_lease()
    sweep()
    assert (state(job), attempt.scratch.exists()) == ("running", True)


def test_a_dead_worker_is_not_waited_for_unless_it_is_in_another_container_of_the_same_name(job):
    attempt = claim(job.id)
    attempt.scratch.mkdir(parents=True)
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as process:
        Job.objects.update(worker_pid=process.pid, worker_scope="another")
    sweep()
    assert (state(job), attempt.scratch.exists()) == ("running", True)
    Job.objects.update(worker_scope=attempt.job.worker_scope)
    sweep()
    assert (state(job), attempt.scratch.exists()) == ("queued", False)


def test_a_job_that_keeps_killing_workers_fails_until_it_is_retried(site, job):
    for _ in range(MAX_LOSSES):
        assert claim(job.id)
        expire_leases()
        sweep()
    assert state(job) == "failed"
    assert "worker died" in job.message
    retry_job(user=site.uploader, job=job)
    publish(claim(job.id))
    with pytest.raises(StaleError):
        retry_job(user=site.uploader, job=job)


def test_a_job_is_found_without_its_message_so_no_sweeper_sends_any(job, sent):
    Job.objects.update(sent_at=timezone.now() - timedelta(hours=1))
    sweep()
    assert (sent, claim_next([Queue.ROUTINE]).job) == ([], job)


def test_a_broker_that_is_down_fails_no_request(job, monkeypatch, caplog):
    monkeypatch.setattr(broker, "connected", Mock(side_effect=ConnectionRefusedError))
    broker.send(job)
    assert f"took no message for job {job.id}" in caplog.text


def test_leases_follow_the_databases_clock_and_not_a_hosts(job, monkeypatch):
    if connection.vendor == "sqlite":  # which has no clock of its own, and only one host
        for module in ("attempts", "sweeper"):
            monkeypatch.setattr(f"isowarp_platform.jobs.{module}.database_time", timezone.now)
    true_now = timezone.now
    monkeypatch.setattr(timezone, "now", lambda: true_now() - timedelta(hours=1))
    claim(job.id).renew_lease()
    monkeypatch.setattr(timezone, "now", lambda: true_now() + timedelta(hours=1))
    sweep()
    assert state(job) == "running"


def test_a_full_queue_refuses_more_of_its_kind_but_takes_uploads(site, job, tmp_path, monkeypatch):
    monkeypatch.setattr(services, "MOST_WAITING", 1)
    with pytest.raises(InputError, match="jobs of this kind waiting"):
        add_queued(site, job.patient)
    assert all(site.upload(*write_scan(tmp_path), stage=False).job for _ in range(2))


def test_a_cancelled_waiting_job_never_starts(site, job):
    cancel_job(user=site.uploader, job=job)
    assert (state(job), claim(job.id)) == ("cancelled", None)


def test_a_cancelled_running_job_publishes_nothing(site, job):
    attempt = claim(job.id)
    cancel_job(user=site.uploader, job=job)
    with pytest.raises(AttemptOverError):
        publish(attempt)
    attempt.give_up()
    assert (state(job), Result.objects.count()) == ("cancelled", 0)
