"""A worker's threads, in this process."""

import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import OperationalError
from django.utils import timezone

from isowarp_platform.jobs import presence
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.models import Job, Queue, Worker
from isowarp_platform.jobs.queues import named
from isowarp_workers import care, lanes, running
from tests.support.jobs import empty_job
from tests.support.platform_server import wait_for


@pytest.fixture
def start(committed_site, monkeypatch):
    """Starts a worker's lanes, with the given function as every task. No message ever wakes them."""
    started = []
    monkeypatch.setattr(lanes, "LOOK_S", 0.05)

    def start_lanes(queue, task):
        monkeypatch.setattr(running, "import_string", lambda name: task)
        for lane in lanes.lanes_for(named([queue])):
            lane.start()
            started.append(lane)
        return started

    yield start_lanes
    for lane in started:
        lane.close()
        lane.join()


def reaches(job, state):
    return wait_for(lambda: Job.objects.filter(id=job.id, state=state).first())


def test_a_silent_destination_holds_up_neither_uploads_nor_other_sendings(committed_site, start):
    answers, department = threading.Event(), committed_site.department
    silent = empty_job(department, "sending")

    def task(attempt):
        if attempt.job == silent:
            answers.wait(120)
        attempt.succeed()

    start("staging", task)
    reaches(silent, "running")
    for kind in ("staging", "sending"):
        reaches(empty_job(department, kind), "succeeded")
    assert Job.objects.get(id=silent.id).state == "running"
    answers.set()


def test_eight_workers_hold_eight_jobs_at_once_and_run_each_once(committed_site, start):
    together, ran = threading.Barrier(8), []
    jobs = [empty_job(committed_site.department, "histograms") for _ in range(8)]

    def task(attempt):
        ran.append(attempt.job.id)
        together.wait(120)
        attempt.succeed()

    for _ in range(8):
        start("uploads", task)
    assert [reaches(job, "succeeded").attempt for job in jobs] == [1] * 8
    assert sorted(ran) == sorted(job.id for job in jobs)


def test_a_job_that_a_stopping_worker_hands_back_is_not_counted_against_it(committed_site, start):
    released, job = threading.Event(), empty_job(committed_site.department, "histograms")
    (lane,) = start("uploads", lambda attempt: released.wait(120) and attempt.succeed())
    wait_for(lambda: Job.objects.filter(device="cpu").exists())
    lane.close()
    lane.hand_back()
    released.set()
    lane.join()
    job.refresh_from_db()
    assert (job.state, job.losses) == ("queued", 0)


def test_after_an_outage_workers_get_time_to_renew_their_leases(committed_site, monkeypatch):
    clock, worker = SimpleNamespace(now_s=0.0), care.Care([Queue.UPLOADS])
    monkeypatch.setattr(care, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    job = claim(empty_job(committed_site.department).id).job

    def state_after(rounds):
        for _ in range(rounds):
            clock.now_s += care.CARE_S
            worker.tend()
        return Job.objects.get(id=job.id).state

    def refuse(*_):
        raise OperationalError

    assert (state_after(5), Worker.objects.get().queues) == ("running", ["uploads"])
    Job.objects.update(lease_expires_at=timezone.now() - timedelta(minutes=5))
    with monkeypatch.context() as outage:
        outage.setattr(presence, "announce", refuse)
        with pytest.raises(OperationalError):
            worker.tend()
    assert [state_after(3), state_after(1)] == ["running", "queued"]
