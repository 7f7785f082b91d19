import errno
import threading

import pytest
from django.db import OperationalError, connection

from isowarp.errors import InputError
from isowarp_platform import faults, storage
from isowarp_platform.jobs import attempts
from isowarp_platform.jobs.attempts import MAX_SETBACKS, Attempt, claim
from isowarp_platform.jobs.models import Job
from isowarp_platform.jobs.services import cancel_job
from isowarp_platform.results.models import Result
from isowarp_workers import devices, failures, running
from tests.support import stand_ins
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


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), failures.OUT_OF_MEMORY),
        (caused(InputError("The pixel data is damaged."), MemoryError()), failures.OUT_OF_MEMORY),
        (caused(InputError("It cannot be written."), OSError(errno.EDQUOT, "Quota")), faults.DISK_FULL),
        (InputError("A NUL\0 and\na break."), "A NUL? and a break."),
    ],
)
def test_a_fault_of_the_machine_is_named_even_if_a_reader_blames_its_file(run_with, error, message):
    job = run_with(raising(error))
    assert (job.state, job.attempt, job.message) == ("failed", 1, message)


def test_xlas_own_allocation_error_is_named(run_with):
    assert run_with(stand_ins.allocate_with_xla).message == failures.OUT_OF_MEMORY


def test_a_job_on_a_gpu_records_it_and_names_its_memory(run_with, monkeypatch):
    monkeypatch.setattr(devices, "device", lambda: "gpu: Mock #1")
    job = run_with(raising(RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9GiB")))
    assert (job.device, job.message) == ("gpu: Mock #1", failures.OUT_OF_GPU_MEMORY)


def test_a_gpus_fault_ends_the_worker_before_it_fails_the_whole_queue(run_with, monkeypatch):
    monkeypatch.setattr(devices, "device", lambda: "gpu: Mock #1")
    with pytest.raises(running.DeviceLostError):
        run_with(raising(RuntimeError("INTERNAL: CUDA_ERROR_ILLEGAL_ADDRESS")))
    assert Job.objects.get(kind="registration").message == failures.GPU_FAULT


def test_nothing_is_published_from_a_full_disk(run_with, monkeypatch):
    def task(attempt):
        monkeypatch.setattr(faults, "RESERVE_BYTES", 2**62)
        publish(attempt)

    job = run_with(task)
    assert (job.state, job.message) == ("failed", faults.DISK_FULL)
    assert (Result.objects.count(), list(storage.folder("results").iterdir())) == (0, [])


def test_a_job_that_the_database_breaks_off_starts_again_but_not_for_ever(run_with):
    job = run_with(raising(OperationalError("server closed the connection unexpectedly")))
    assert (job.state, job.losses) == ("queued", 0)
    for _ in range(MAX_SETBACKS + 1):
        running.run_job(job.id)
    job.refresh_from_db()
    assert (job.state, job.attempt) == ("failed", MAX_SETBACKS)
    assert "database failed" in job.message


def test_an_attempt_waits_out_an_outage_to_report_to_publish_and_to_fail(committed_site, tmp_path, monkeypatch):
    monkeypatch.setattr(attempts, "PAUSE_S", 0)
    good = claim(queued_registration(committed_site, tmp_path).job_id)
    bad = claim(queued_registration(committed_site, tmp_path).job_id)
    refusals = []

    def refuse(execute, *arguments):
        if refusals:
            raise refusals.pop()
        return execute(*arguments)

    with connection.execute_wrapper(refuse):
        for step in (lambda: good.report(0.5, "Half"), good.succeed, lambda: bad.fail("No overlap.")):
            refusals += [OperationalError("connection refused")] * 3
            step()
            assert not refusals
    ends = Job.objects.filter(kind="registration").order_by("created_at").values_list("state", "attempt")
    assert list(ends) == [("succeeded", 1), ("failed", 1)]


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
