"""Recovers what killed workers leave behind. Every worker runs it every few seconds."""

import logging
import shutil
from datetime import datetime

from django.db import transaction

from isowarp_platform import storage
from isowarp_platform.jobs import broker, presence
from isowarp_platform.jobs.attempts import Attempt, interrupt
from isowarp_platform.jobs.hosts import database_time, is_known_dead
from isowarp_platform.jobs.models import Job, JobState
from isowarp_platform.jobs.services import end

log = logging.getLogger(__name__)

MAX_LOSSES = 3


def sweep(*, trust_leases: bool = True) -> None:
    """Leases say nothing just after the database has been away, because nobody could renew them."""
    now = database_time() if trust_leases else None
    # First, because a dead worker's files may be what keeps a full disk from taking the rows below.
    _clear_scratch()
    for job in Job.objects.filter(state=JobState.RUNNING):
        if _is_lost(job, now):
            _recover(job, now)
    presence.forget_departed()
    broker.prune()


@transaction.atomic
def _recover(seen: Job, now: datetime | None) -> None:
    # A locked row is being published, or recovered by another sweeper.
    running = Job.objects.filter(id=seen.id, state=JobState.RUNNING)
    job = running.select_for_update(no_key=True, skip_locked=True).first()
    if not job or not _is_lost(job, now):
        return
    log.warning("Job %s lost its worker.", job.id, extra={"job": job.id, "attempt": job.attempt})
    job.losses += 1
    if job.losses < MAX_LOSSES or job.cancel_requested:
        interrupt(job)
    else:
        end(job, JobState.FAILED, f"The worker died {MAX_LOSSES} times during this job, perhaps for lack of memory.")


def _is_lost(job: Job, now: datetime | None) -> bool:
    """A process that is seen to be dead need not be waited for; for any other, the lease decides."""
    expired = now is not None and job.lease_expires_at is not None and job.lease_expires_at < now
    return expired or is_known_dead(job.worker_scope, job.worker_pid)


def _clear_scratch() -> None:
    """The rows say which folders are in use, whichever host uses them."""
    # Listed before the query, so that the folder of an attempt claimed in between is not among them.
    folders = set(storage.folder("scratch").glob("*"))
    running = Job.objects.filter(state=JobState.RUNNING)
    in_use = {Attempt(job).scratch for job in running if not is_known_dead(job.worker_scope, job.worker_pid)}
    for folder in folders - in_use:
        shutil.rmtree(folder, ignore_errors=True)
