import threading

import pytest

from isowarp.errors import InputError
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.jobs.services import cancel_job
from isowarp_workers import running
from tests.support.platform_data import PATIENT_ID, publish, queued_registration


@pytest.fixture
def run_with(site, tmp_path, monkeypatch):
    """Runs a job whose task is the given function."""

    def run(task):
        job = queued_registration(site, tmp_path).job
        monkeypatch.setattr(running.TASKS[job.kind], task)
        running.run_job(job.id)
        job.refresh_from_db()
        assert not Attempt(job).scratch.exists()
        return job

    return run


def raising(error):
    def task(attempt):
        raise error

    return task


def test_an_input_error_becomes_the_jobs_message(run_with):
    job = run_with(raising(InputError("The images do not overlap.")))
    assert (job.state, job.message) == ("failed", "The images do not overlap.")


def test_another_errors_text_reaches_neither_the_job_nor_the_log(run_with, caplog):
    job = run_with(raising(KeyError(PATIENT_ID)))
    assert job.state == "failed"
    assert f"Job {job.id} failed with KeyError" in caplog.text
    assert PATIENT_ID not in job.message + caplog.text


def test_cancelling_stops_the_task_at_its_next_report(site, run_with):
    def task(attempt):
        attempt.report(0.3, "First stage")
        cancel_job(user=site.uploader, job=attempt.job)
        attempt.report(0.6, "Second stage")
        pytest.fail("The task went on.")

    job = run_with(task)
    assert (job.state, job.progress) == ("cancelled", 0.3)


def test_the_lease_is_renewed_while_the_task_is_silent(run_with, monkeypatch):
    renewed = threading.Event()
    monkeypatch.setattr(running, "HEARTBEAT_S", 0.01)
    monkeypatch.setattr(Attempt, "renew_lease", lambda attempt: renewed.set())

    def task(attempt):
        renewed.clear()
        assert renewed.wait(30)
        publish(attempt)

    assert run_with(task).state == "succeeded"


def test_a_measurement_that_is_not_a_number_is_stored_as_failed(run_with):
    (measurement,) = run_with(lambda attempt: publish(attempt, value=float("nan"))).result.measurements
    assert (measurement["state"], measurement["value"]) == ("failed", None)
