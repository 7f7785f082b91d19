"""Runs one job: claims it, keeps its lease, and turns every way of ending into the row's state."""

import logging
import shutil
import traceback
from uuid import UUID

from django.utils.module_loading import import_string

from isowarp.errors import InputError
from isowarp_platform.jobs.attempts import LEASE, AttemptOverError, claim
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.repeating import repeating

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


def run_job(job_id: UUID) -> None:
    attempt = claim(job_id)
    if attempt is None:
        return
    try:
        attempt.scratch.mkdir(parents=True)
        with repeating(attempt.renew_lease, every_s=HEARTBEAT_S):
            import_string(TASKS[attempt.job.kind])(attempt)
    except AttemptOverError:
        attempt.give_up()
    except InputError as error:
        attempt.fail(str(error))
    except Exception as error:
        # An error's own text can quote a file's contents, so only its type and place are logged.
        place = "".join(traceback.format_tb(error.__traceback__))
        log.error("Job %s failed with %s:\n%s", job_id, type(error).__name__, place)
        attempt.fail(_safe_message(error))
    finally:
        shutil.rmtree(attempt.scratch, ignore_errors=True)


def _safe_message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "The worker ran out of memory."
    if isinstance(error, OSError) and error.strerror:
        return f"The worker could not read or write a file: {error.strerror}."
    return "The job failed for an unexpected reason; the worker's log has the details under the job's ID."
