"""Workers' reports that they are alive. These serve only monitoring: a job's own lease decides who holds it."""

import os
import socket
from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from isowarp import __version__
from isowarp_platform.jobs.hosts import database_time, is_known_dead, pid_scope
from isowarp_platform.jobs.models import Queue, Worker

SILENT_AFTER = timedelta(seconds=30)
FORGOTTEN_AFTER = timedelta(minutes=10)


def this_worker(queues: Sequence[Queue]) -> Worker:
    """Its row, not yet saved."""
    return Worker(
        created_at=database_time(),
        host=socket.gethostname(),
        scope=pid_scope(),
        pid=os.getpid(),
        queues=list(map(str, queues)),
        version=__version__,
    )


def announce(worker: Worker, device: str) -> None:
    worker.seen_at, worker.device = database_time(), device
    worker.clock_ahead_s = (timezone.now() - worker.seen_at).total_seconds()
    worker.save()


def forget_departed() -> None:
    long_ago = database_time() - FORGOTTEN_AFTER
    for worker in Worker.objects.all():
        if worker.seen_at < long_ago or is_known_dead(worker.scope, worker.pid):
            worker.delete()
