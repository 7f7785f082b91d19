from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from ninja import Router, Schema
from ninja.pagination import paginate

from isowarp_platform.jobs import selectors, services
from isowarp_platform.jobs.models import Job, JobKind, JobState, Queue
from isowarp_platform.rest import Request

router = Router(tags=["jobs"])


class JobOut(Schema):
    id: UUID
    kind: JobKind
    queue: Queue
    subject_id: UUID
    state: JobState
    progress: float
    message: str
    cancel_requested: bool
    attempt: int
    device: str
    requested_by_id: UUID | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


@router.get("/jobs", response=list[JobOut])
@paginate
def list_jobs(request: Request, state: JobState | None = None) -> QuerySet[Job]:
    return selectors.list_jobs(request.auth, state=state or "")


@router.get("/jobs/{uuid:job_id}", response=JobOut)
def get_job(request: Request, job_id: UUID) -> Job:
    return selectors.get_job(request.auth, job_id)


@router.post("/jobs/{uuid:job_id}/cancel", response=JobOut)
def cancel_job(request: Request, job_id: UUID) -> Job:
    """A running job ends at its next report of progress."""
    job = selectors.get_job(request.auth, job_id)
    services.cancel_job(user=request.auth, job=job)
    return job


@router.post("/jobs/{uuid:job_id}/retry", response=JobOut)
def retry_job(request: Request, job_id: UUID) -> Job:
    job = selectors.get_job(request.auth, job_id)
    services.retry_job(user=request.auth, job=job)
    return job
