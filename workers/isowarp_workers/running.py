"""Runs one job: claims it, keeps its lease, and turns every way of ending into the row's state."""

import logging
import shutil
import time
from typing import Literal
from uuid import UUID

from django.utils.module_loading import import_string

from isowarp.errors import InputError
from isowarp_platform import faults
from isowarp_platform.jobs.attempts import LEASE, Attempt, AttemptOverError, claim
from isowarp_platform.jobs.models import JobKind, Queue
from isowarp_platform.jobs.queues import SERVICES
from isowarp_platform.monitoring import logs
from isowarp_platform.repeating import repeating
from isowarp_workers import devices, failures

log = logging.getLogger(__name__)

# Named and not imported, so that a worker loads only what its queues need.
TASKS: dict[str, str] = {
    JobKind.STAGING: "isowarp_workers.staging.stage_upload",
    JobKind.REGISTRATION: "isowarp_workers.registration.register_volumes",
    JobKind.PROPAGATION: "isowarp_workers.propagation.propagate_structures",
    JobKind.ACCUMULATION: "isowarp_workers.doses.accumulate_doses",
    JobKind.HISTOGRAMS: "isowarp_workers.doses.measure_histograms",
    JobKind.SENDING: "isowarp_workers.sending.send_result",
    JobKind.CALIBRATION: "isowarp_workers.calibration.calibrate",
    JobKind.ATLAS_IMPORT: "isowarp_workers.atlases.import_atlases",
    JobKind.ATLAS_REGISTRATION: "isowarp_workers.atlases.register_atlases",
    JobKind.ATLAS_VALIDATION: "isowarp_workers.atlases.validate_library",
    JobKind.SEGMENTATION: "isowarp_workers.segmentation.segment_volume",
    JobKind.TRAINING: "isowarp_workers.training.train_model",
    JobKind.TRACKING: "isowarp_workers.tracking.track_cine",
    JobKind.MOTION_MODEL: "isowarp_workers.breathing.model_phases",
    JobKind.STREAM: "isowarp_workers.streaming.follow_stream",
    JobKind.LOCATION: "isowarp_workers.location.locate_volume",
}
HEARTBEAT_S = LEASE.total_seconds() / 10


class DeviceLostError(Exception):
    """After a fault in a GPU's kernel, the process can never use the GPU again."""


def run_job(job_id: UUID) -> None:
    """Run that job in this process, unless another has taken it."""
    if attempt := claim(job_id):
        run_attempt(attempt)


def run_attempt(attempt: Attempt) -> None:
    job, started = attempt.job, time.monotonic()
    with logs.about(job=job.id, attempt=job.attempt, kind=job.kind, queue=job.queue):
        log.info("Job %s has started.", job.id)
        with repeating(attempt.renew_lease, every_s=HEARTBEAT_S):
            try:
                outcome, message = _run_task(attempt)
            finally:  # before the end is recorded, which on a full disk needs the room
                shutil.rmtree(attempt.scratch, ignore_errors=True)
            if outcome == "failed":
                attempt.fail(message)
            elif outcome == "stopped":
                attempt.give_up()
            elif outcome == "broken off":
                attempt.start_over()
        duration_s = round(time.monotonic() - started, 3)
        log.info("Job %s has ended.", job.id, extra={"outcome": outcome, "duration_s": duration_s})
    if message == failures.GPU_FAULT:
        raise DeviceLostError


def _run_task(attempt: Attempt) -> tuple[Literal["succeeded", "failed", "stopped", "broken off"], str]:
    """How it ended, and the message of a failure. The error itself is let go, with the arrays that its frames hold."""
    job, device = attempt.job, devices.CPU
    try:
        attempt.scratch.mkdir(parents=True)
        task = import_string(TASKS[job.kind])
        device = devices.device() if SERVICES[Queue(job.queue)].computes else devices.CPU
        attempt.record_device(device)
        task(attempt)
    except AttemptOverError:
        return "stopped", ""
    except Exception as error:
        if faults.is_outage(error) and faults.has_room():
            log.warning("The database broke off job %s.", job.id, extra={"error": error})
            return "broken off", ""
        message = failures.message_for(error, on_gpu=device != devices.CPU)
        if not isinstance(error, InputError) or message != str(error):
            log.error("Job %s failed with %s.", job.id, type(error).__name__, extra={"error": error})
        return "failed", message
    return "succeeded", ""
