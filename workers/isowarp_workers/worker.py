"""The worker process. It stays alive between jobs, and so keeps JAX's compiled programs.

Celery only listens, in a thread of its own. Were jobs run inside its tasks, a long one would stop its heartbeats to the
broker and outlast the broker's time for an acknowledgement.
"""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

from django.conf import settings
from django.db import connection
from django.utils.module_loading import import_string

import isowarp
from isowarp_platform.jobs import broker
from isowarp_platform.jobs.models import JobKind, Queue
from isowarp_platform.jobs.queues import SERVICES, queue_of
from isowarp_platform.repeating import repeating
from isowarp_workers import devices
from isowarp_workers.care import CARE_S, Care
from isowarp_workers.lanes import Lane, lanes_for
from isowarp_workers.running import TASKS

log = logging.getLogger(__name__)

GRACE_S = 5.0
"""After SIGTERM, the job in hand has this long to end. Then it is handed back."""
WATCH_S = 0.25
LISTEN_AGAIN_S = 5.0
AWAITED = (JobKind.LOCATION, JobKind.STREAM, JobKind.STAGING, JobKind.REGISTRATION)
"""The jobs that people sit and wait for, whose code is loaded before the first one comes."""


def run_worker(queues: Sequence[Queue], *, parent_pid: int | None = None) -> NoReturn:
    """Work until told to stop. With `parent_pid`, also stop if that process dies without saying so."""
    gc.set_threshold(5_000)  # The command's is so high that a cycle could keep a job's volumes for many jobs more.
    lanes, care = lanes_for(queues), Care(queues)
    if settings.WARM_UP:
        _load(queues, lanes[0])
    signals: SimpleQueue[int] = SimpleQueue()
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda number, _: signals.put(number))
    for lane in lanes:
        lane.start()
    threading.Thread(target=listen, args=(queues, lanes), daemon=True).start()
    log.info("The worker serves %s.", ", ".join(queues))
    with repeating(care.tend, every_s=CARE_S, at_once=True):
        connection.close()
        ending_signal = _wait_for_the_end(signals, lanes, parent_pid)
        _stop(lanes, GRACE_S if ending_signal == signal.SIGTERM else WATCH_S)
    with suppress(Exception):  # without the database, the other workers forget this one later
        care.sign_off()
    # A job or the warm-up may still be inside XLA, which aborts if the interpreter is taken down around it.
    os._exit(0 if ending_signal else 1)


def _wait_for_the_end(signals: SimpleQueue[int], lanes: Sequence[Lane], parent_pid: int | None) -> int | None:
    while all(lane.is_alive() for lane in lanes) and parent_pid in (None, os.getppid()):
        with suppress(Empty):
            return signals.get(timeout=WATCH_S)
    return None


def _stop(lanes: Sequence[Lane], grace_s: float) -> None:
    deadline = time.monotonic() + grace_s
    for lane in lanes:
        lane.close()
    for lane in lanes:
        lane.join(max(deadline - time.monotonic(), 0))
        try:
            lane.hand_back()
        except Exception:
            log.exception("The job in hand could not be handed back; another worker will find it.")


def listen(queues: Sequence[Queue], lanes: Sequence[Lane]) -> None:
    """Wake the lanes at each message, for ever. Celery connects again by itself when the broker has been away."""

    def hear(job_id: str) -> None:
        for lane in lanes:
            lane.wake()
        if broker.is_embedded() and len(lanes) == 1:
            lanes[0].idle.wait()

    app = broker.celery_app()
    app.task(name=broker.WAKE)(hear)
    alone: dict[str, Any] = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    while True:
        app.WorkController(pool_cls="solo", concurrency=1, queues=list(map(str, queues)), **alone).start()
        log.error("The worker has stopped hearing the broker, and will listen again.")
        time.sleep(LISTEN_AGAIN_S)


def _load(queues: Sequence[Queue], lane: Lane) -> None:
    for kind in AWAITED:
        if queue_of(kind) in queues:
            import_string(TASKS[kind])
    if any(SERVICES[queue].computes for queue in queues):
        devices.device()
    if Queue.ROUTINE in queues:
        threading.Thread(target=_warm_up, args=(lane,), daemon=True).start()


def _warm_up(lane: Lane) -> None:
    """Waiting jobs go first: they compile what they need themselves."""
    lane.idle.wait()
    try:
        isowarp.warm_up()
    except Exception:
        log.exception("Warming up failed, so the first jobs will be slower.")
