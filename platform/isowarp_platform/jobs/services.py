"""What users do to jobs. The workers' side is in `attempts` and `sweeper`."""

from typing import TYPE_CHECKING
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal

from isowarp.errors import InputError
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.entity import Entity, StaleError
from isowarp_platform.jobs import broker
from isowarp_platform.jobs.hosts import database_time
from isowarp_platform.jobs.models import Job, JobKind, JobState
from isowarp_platform.jobs.queues import queue_of

if TYPE_CHECKING:
    from isowarp_platform.patients.models import Patient

NEEDS = dict.fromkeys(JobKind, Action.REGISTER) | {
    JobKind.STAGING: Action.UPLOAD,
    JobKind.SENDING: Action.DOWNLOAD,
    JobKind.CALIBRATION: Action.MANAGE,
}
END_EVENTS = {
    JobState.SUCCEEDED: EventKind.JOB_SUCCEEDED,
    JobState.FAILED: EventKind.JOB_FAILED,
    JobState.CANCELLED: EventKind.JOB_CANCELLED,
}
MOST_WAITING = 1_000
"""Of one kind in one department, so that a full queue of one kind never keeps a patient on the couch waiting."""
job_ended = Signal()
"""Sent with `job` in the transaction that ends it, so that what follows from the end happens exactly once."""


@transaction.atomic
def create_job(
    *, user: User | None, kind: JobKind, subject: Entity, department_id: UUID, patient_id: UUID | None = None
) -> Job:
    """For other services, which check the user's rights and record the request."""
    job = Job(kind=kind, subject_id=subject.id, department_id=department_id, patient_id=patient_id, requested_by=user)
    # A job that helps another is as urgent as that one.
    job.queue, job.created_at = subject.queue if isinstance(subject, Job) else queue_of(kind), database_time()
    if user:
        _check_room(job)
    enqueue(job)
    return job


def request_job(
    user: User | None, kind: JobKind, event: EventKind, subject: Entity, patient: "Patient", **details: str
) -> Job:
    """`create_job` for work on one patient, with the event that records the request."""
    record(event, actor=user, department_id=patient.department_id, patient_id=patient.id, subject=subject, **details)
    return create_job(user=user, kind=kind, subject=subject, department_id=patient.department_id, patient_id=patient.id)


@transaction.atomic
def cancel_job(*, user: User, job: Job) -> None:
    """A waiting job ends at once; a running one ends at its next report of progress, and publishes nothing."""
    require(user, NEEDS[JobKind(job.kind)], job.department_id)
    job.lock()
    job.department.lock()  # What follows from its end may need this lock, which always comes before the trail's.
    if not job.is_active:
        raise StaleError("The job has ended already.")
    job.cancel_requested = True
    job.save()
    record_job(EventKind.JOB_CANCEL_REQUESTED, job, user)
    if job.state == JobState.QUEUED:
        end(job, JobState.CANCELLED)


@transaction.atomic
def retry_job(*, user: User, job: Job) -> None:
    require(user, NEEDS[JobKind(job.kind)], job.department_id)
    job.lock()
    if not job.can_retry:
        raise StaleError("Only a failed or cancelled job can be retried.")
    _check_room(job)
    job.cancel_requested, job.losses, job.setbacks, job.started_at, job.finished_at = False, 0, 0, None, None
    enqueue(job)
    record_job(EventKind.JOB_RETRIED, job, user)


def enqueue(job: Job, message: str = "Waiting for a worker") -> None:
    """Queue a new or locked job. If the broker is down the row still stands, and a worker finds it."""
    job.state, job.progress, job.message, job.sent_at = JobState.QUEUED, 0, message, database_time()
    job.save()
    transaction.on_commit(lambda: broker.send(job))


def end(job: Job, state: JobState, message: str = "") -> None:
    """End a locked job."""
    job.state, job.message, job.finished_at = state, message, database_time()
    if state == JobState.SUCCEEDED:
        job.progress = 1
    job.save()
    job_ended.send(Job, job=job)
    record_job(END_EVENTS[state], job)


def record_job(kind: EventKind, job: Job, actor: User | None = None) -> None:
    record(
        kind,
        actor=actor,
        department_id=job.department_id,
        patient_id=job.patient_id,
        subject=job,
        job=str(job.kind),
        attempt=job.attempt,
    )


def _check_room(job: Job) -> None:
    """An upload's files are stored already, so its staging is never refused."""
    waiting = Job.objects.filter(state=JobState.QUEUED, queue=job.queue, department_id=job.department_id, kind=job.kind)
    if job.kind != JobKind.STAGING and waiting.count() >= MOST_WAITING:
        raise InputError(
            f"The department has {MOST_WAITING:,} jobs of this kind waiting; let some end, or cancel them."
        )
