"""The state of workers, devices and queues. It spans all departments, so it names no job, patient or person."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Avg, Count, F, Min

from isowarp import __version__
from isowarp_platform import faults, storage
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.jobs.hosts import database_time
from isowarp_platform.jobs.models import ACTIVE, Job, JobState, Queue, Worker
from isowarp_platform.jobs.presence import SILENT_AFTER
from isowarp_platform.jobs.queues import SERVICES
from isowarp_platform.monitoring import health

RECENT = timedelta(hours=1)
UNSERVED_AFTER_S = 30
"""Longer than a worker takes to start when it is needed."""
MOST_CLOCK_ERROR_S = 5
LOW_DISK_BYTES = 5 * 1024**3


@dataclass(frozen=True)
class QueueStatus:
    name: str
    purpose: str
    workers: int
    waiting: int
    running: int
    longest_wait_s: float
    succeeded_last_hour: int
    failed_last_hour: int
    mean_wait_s: float | None
    """Of the jobs that succeeded in the last hour, as is `mean_run_s`."""
    mean_run_s: float | None


@dataclass(frozen=True)
class JobInHand:
    kind: str
    progress: float
    running_s: float


@dataclass(frozen=True)
class WorkerStatus:
    host: str
    pid: int
    queues: list[str]
    device: str
    """Empty until the worker has loaded JAX."""
    version: str
    state: str
    """idle, busy or silent."""
    jobs: list[JobInHand]
    started_at: datetime
    seen_at: datetime
    clock_ahead_s: float


@dataclass(frozen=True)
class DeviceStatus:
    host: str
    name: str
    queues: list[str]
    workers: int
    busy: int


@dataclass(frozen=True)
class SystemStatus:
    version: str
    broker_answers: bool
    disk_free_bytes: int
    disk_total_bytes: int
    warnings: list[str]
    queues: list[QueueStatus]
    workers: list[WorkerStatus]
    devices: list[DeviceStatus]


def get_system(user: User | None) -> SystemStatus:
    require(user, Action.MANAGE)
    now, disk, broker_answers = database_time(), shutil.disk_usage(storage.folder()), health.broker_answers()
    workers = _workers(now)
    living = [worker for worker in workers if worker.state != "silent"]
    queues = _queues(now, living)
    warnings = [*_host_warnings(disk.free, broker_answers), *_work_warnings(queues, workers)]
    return SystemStatus(__version__, broker_answers, disk.free, disk.total, warnings, queues, workers, _devices(living))


def _workers(now: datetime) -> list[WorkerStatus]:
    in_hand = defaultdict(list)
    for job in Job.objects.filter(state=JobState.RUNNING):
        running_s = (now - (job.started_at or now)).total_seconds()
        in_hand[job.worker_scope, job.worker_pid].append(JobInHand(job.kind, job.progress, running_s))
    return [
        WorkerStatus(
            host=row.host,
            pid=row.pid,
            queues=row.queues,
            device=row.device,
            version=row.version,
            state="silent" if now - row.seen_at > SILENT_AFTER else "busy" if in_hand[row.scope, row.pid] else "idle",
            jobs=in_hand[row.scope, row.pid],
            started_at=row.created_at,
            seen_at=row.seen_at,
            clock_ahead_s=row.clock_ahead_s,
        )
        for row in Worker.objects.order_by("host", "created_at")
    ]


def _queues(now: datetime, living: list[WorkerStatus]) -> list[QueueStatus]:
    figures = {
        "jobs": Count("id"),
        "since": Min("sent_at"),
        "wait": Avg(F("started_at") - F("sent_at")),
        "run": Avg(F("finished_at") - F("started_at")),
    }
    # Two queries, since each has its own index.
    active, recent = Job.objects.filter(state__in=ACTIVE), Job.objects.filter(finished_at__gt=now - RECENT)
    rows: list[Any] = [row for jobs in (active, recent) for row in jobs.values("queue", "state").annotate(**figures)]
    found: dict[tuple[str, str], dict[str, Any]] = defaultdict(
        dict, {(row["queue"], row["state"]): row for row in rows}
    )
    return [
        QueueStatus(
            name=queue.value,
            purpose=SERVICES[queue].purpose,
            workers=sum(queue in worker.queues for worker in living),
            waiting=found[queue, JobState.QUEUED].get("jobs", 0),
            running=found[queue, JobState.RUNNING].get("jobs", 0),
            longest_wait_s=max((now - found[queue, JobState.QUEUED].get("since", now)).total_seconds(), 0),
            succeeded_last_hour=found[queue, JobState.SUCCEEDED].get("jobs", 0),
            failed_last_hour=found[queue, JobState.FAILED].get("jobs", 0),
            mean_wait_s=_seconds(found[queue, JobState.SUCCEEDED].get("wait")),
            mean_run_s=_seconds(found[queue, JobState.SUCCEEDED].get("run")),
        )
        for queue in Queue
    ]


def _seconds(duration: timedelta | None) -> float | None:
    return None if duration is None else duration.total_seconds()


def _devices(living: list[WorkerStatus]) -> list[DeviceStatus]:
    users = defaultdict(list)
    for worker in living:
        if worker.device:
            users[worker.host, worker.device].append(worker)
    return [
        DeviceStatus(
            host=host,
            name=name,
            queues=[queue.value for queue in Queue if any(queue in worker.queues for worker in workers)],
            workers=len(workers),
            busy=sum(worker.state == "busy" for worker in workers),
        )
        for (host, name), workers in sorted(users.items())
    ]


def _host_warnings(free_bytes: int, broker_answers: bool) -> Iterator[str]:
    if free_bytes < faults.RESERVE_BYTES:
        yield "The data folder's disk is full, so uploads are refused and jobs fail."
    elif free_bytes < LOW_DISK_BYTES:
        yield f"The data folder's disk has only {free_bytes / 1024**3:.1f} GiB free."
    if not broker_answers:
        yield "The broker is not answering. Jobs still run, but each may start a second later."


def _work_warnings(queues: list[QueueStatus], workers: list[WorkerStatus]) -> Iterator[str]:
    for queue in queues:
        if not queue.workers and queue.longest_wait_s > UNSERVED_AFTER_S:
            yield f"Jobs are waiting in the queue “{queue.name}”, which no worker serves."
    for host in sorted({worker.host for worker in workers if worker.state == "silent"}):
        yield f"A worker on {host} has fallen silent; other workers take over its jobs."
    for host in sorted({worker.host for worker in workers if worker.version != __version__}):
        yield f"A worker on {host} runs another version of Isowarp than this server's {__version__}."
    for host in sorted({worker.host for worker in workers if abs(worker.clock_ahead_s) > MOST_CLOCK_ERROR_S}):
        yield f"The clock of {host} differs from the database's, so the audit trail's times from it are wrong."
