"""A worker's hold on a job: claim, lease, progress, and the right to publish."""

import logging
import math
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TypeVar
from uuid import UUID

from django.db import connection, transaction
from django.db.models import F, QuerySet

from isowarp_platform import faults, storage
from isowarp_platform.audit.models import EventKind
from isowarp_platform.jobs.hosts import database_time, pid_scope
from isowarp_platform.jobs.models import Job, JobState, Queue
from isowarp_platform.jobs.queues import in_turn
from isowarp_platform.jobs.services import end, enqueue, record_job

log = logging.getLogger(__name__)
Answer = TypeVar("Answer")

LEASE = timedelta(seconds=60)
MAX_SETBACKS = 10
PAUSE_S = 0.5
COMMAND_PATIENCE_S = 15.0
"""A command that runs a job itself has a person waiting for it. A worker waits for as long as it takes."""


class AttemptOverError(Exception):
    """The job was cancelled or given to another attempt, so this one must stop."""


@dataclass(frozen=True)
class Attempt:
    """While the database is away, an attempt waits for it, so that the work done so far is kept."""

    job: Job
    """The row as it was claimed."""
    patience_s: float = COMMAND_PATIENCE_S

    @property
    def scratch(self) -> Path:
        """This attempt's own folder, on the same file system as the archive."""
        return storage.folder("scratch", f"{self.job.id}.{self.job.attempt}")

    def renew_lease(self) -> None:
        self._row().update(lease_expires_at=database_time() + LEASE)

    def record_device(self, device: str) -> None:
        self.insisting(lambda: self._row().update(device=device))

    def report(self, fraction: float, message: str) -> None:
        wanted = self._row().filter(cancel_requested=False)
        if not self.insisting(lambda: wanted.update(progress=min(max(fraction, 0), 1), message=message)):
            raise AttemptOverError

    @contextmanager
    def publishing(self, *, last: bool = False) -> Iterator[None]:
        """A transaction that only the current attempt can enter. The `last` one also marks the job as succeeded."""
        # On a full disk, some libraries leave a short file and say nothing.
        faults.require_room()
        begun, job = self.insisting(self._begin)
        with begun:
            if not job or job.cancel_requested:
                raise AttemptOverError
            yield
            if last:
                end(job, JobState.SUCCEEDED)

    def succeed(self) -> None:
        """End a job that has nothing more to publish."""
        with self.publishing(last=True):
            pass

    def fail(self, message: str) -> None:
        self._conclude(lambda job: end(job, JobState.FAILED, message))

    def give_up(self) -> None:
        """Stop without a result: the job is cancelled if that was asked for, and otherwise waits for another worker."""
        self._conclude(interrupt)

    def start_over(self) -> None:
        """After the database broke off a step of the task. That is not the job's fault, unless it keeps happening."""
        self._conclude(_set_back)

    def _conclude(self, change: Callable[[Job], None]) -> None:
        def record() -> None:
            begun, job = self._begin()
            with begun:
                if job:
                    change(job)

        self.insisting(record, despite=faults.explanation)

    def _begin(self) -> tuple[ExitStack, Job | None]:
        """An open transaction, and the locked row if this attempt still holds it."""
        with ExitStack() as stack:
            stack.enter_context(transaction.atomic())
            job = self._row().select_for_update(no_key=True).first()
            return stack.pop_all(), job

    def insisting(
        self, step: Callable[[], Answer], despite: Callable[[Exception], object] = faults.is_outage
    ) -> Answer:
        """Take a step that can be repeated, again and again while the database fails in that way."""
        deadline, warned = time.monotonic() + self.patience_s, False
        while True:
            try:
                return step()
            except Exception as error:
                if connection.in_atomic_block or not despite(error) or time.monotonic() > deadline:
                    raise
                if not warned:
                    log.warning("Job %s is waiting for the database.", self.job.id, exc_info=error)
                warned = True
            connection.close()
            time.sleep(PAUSE_S)

    def _row(self) -> QuerySet[Job]:
        return Job.objects.filter(id=self.job.id, attempt=self.job.attempt, state=JobState.RUNNING)


@transaction.atomic(savepoint=False)
def claim(job_id: UUID) -> Attempt | None:
    """Take a waiting job. Of all the workers that try, however often, one succeeds."""
    now = database_time()
    claimed = Job.objects.filter(id=job_id, state=JobState.QUEUED).update(
        state=JobState.RUNNING,
        attempt=F("attempt") + 1,
        message="Starting",
        started_at=now,
        lease_expires_at=now + LEASE,
        worker_host=socket.gethostname(),
        worker_scope=pid_scope(),
        worker_pid=os.getpid(),
        device="",
    )
    return Attempt(Job.objects.get(id=job_id)) if claimed else None


def claim_next(queues: Sequence[Queue]) -> Attempt | None:
    """Take the job whose turn it is, for a worker."""
    for waiting in in_turn(queues):
        with transaction.atomic():
            # Workers that look at the same moment take different jobs, and do not queue up for the first.
            job_id = waiting.select_for_update(no_key=True, skip_locked=True).values_list("id", flat=True).first()
            if job_id and (attempt := claim(job_id)):
                return Attempt(attempt.job, patience_s=math.inf)
    return None


def interrupt(job: Job, message: str = "Its worker stopped; waiting to start again") -> None:
    """Take a locked, running job from its attempt."""
    if job.cancel_requested:
        end(job, JobState.CANCELLED)
    else:
        enqueue(job, message)
        record_job(EventKind.JOB_INTERRUPTED, job)


def _set_back(job: Job) -> None:
    job.setbacks += 1
    if job.setbacks < MAX_SETBACKS or job.cancel_requested:
        interrupt(job, "The database was away; waiting to start again")
    else:
        end(job, JobState.FAILED, f"The database failed {MAX_SETBACKS} times during this job.")
