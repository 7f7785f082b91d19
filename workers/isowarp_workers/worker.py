"""The Celery worker. It runs one job at a time in its own process, which so keeps JAX's compiled programs."""

import logging
import os
import threading
import time
import warnings
from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from celery import Celery
from celery.exceptions import SecurityWarning
from django.conf import settings
from django.db import close_old_connections, connection

import isowarp
from isowarp_platform.accounts.purging import finish_erasures
from isowarp_platform.jobs import broker, sweeper
from isowarp_platform.jobs.models import Job, JobState
from isowarp_platform.patients.expiry import expire_uploads
from isowarp_platform.repeating import repeating
from isowarp_workers.running import TASKS, run_job

log = logging.getLogger(__name__)

SWEEP_S = 5.0


def build_app() -> Celery:
    app = broker.celery_app()
    for kind in TASKS:
        app.task(name=broker.task_name(kind))(_task)
    return app


def run_worker(queues: Sequence[str], *, parent_pid: int | None = None) -> None:
    """Work until told to stop. With `parent_pid`, also stop if that process dies without saying so."""

    def tend() -> None:
        if parent_pid and os.getppid() != parent_pid:
            os._exit(1)
        sweeper.sweep()
        expire_uploads()
        finish_erasures()

    sweeper.sweep(resend_after=timedelta(0))
    if settings.WARM_UP and "compute" in queues:
        threading.Thread(target=_warm_up, daemon=True).start()
    # Celery's advice against root names an option of its own command, and concerns pickle, which is not accepted.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    # The solo pool, because JAX hangs after a fork.
    worker = build_app().Worker(
        pool="solo",
        concurrency=1,
        queues=list(queues),
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    with repeating(tend, every_s=SWEEP_S):
        worker.start()
    # The warm-up may still be inside XLA, which aborts if the interpreter is taken down around it.
    os._exit(worker.exitcode or 0)


def _task(job_id: str) -> None:
    close_old_connections()
    run_job(UUID(job_id))


def _warm_up() -> None:
    """Waiting jobs go first: they compile what they need themselves."""
    try:
        while Job.objects.filter(state__in=[JobState.QUEUED, JobState.RUNNING]).exists():
            time.sleep(1)
        connection.close()
        isowarp.warm_up()
    except Exception:
        log.exception("Warming up failed, so the first jobs will be slower.")
