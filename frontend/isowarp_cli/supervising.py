"""Keeping processes alive: some always, and some workers only while there is work for them."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from django.db.models import Count

from isowarp_cli import gpus
from isowarp_cli.platform_options import ISOWARP
from isowarp_platform.jobs.models import ACTIVE, Job, Queue
from isowarp_platform.repeating import repeating

log = logging.getLogger(__name__)

RESTART_DELAYS_S = (1.0, 1.0, 1.0, 5.0, 30.0)
"""For a process that keeps dying within `SETTLED_S` of its start."""
SETTLED_S = 10.0
GRACE_S = 8.0
LOOK_S = 0.5
IDLE_S = 300.0
"""An idle worker stays this long, so that the next stream or training finds its programs compiled."""
STREAMS = 4


@dataclass(frozen=True)
class Child:
    arguments: Sequence[str]
    wanted: Callable[[], bool] = lambda: True
    pass_fds: Sequence[int] = ()


class Demand:
    """How many workers each queue has needed at once since it was last idle."""

    def __init__(self) -> None:
        self._workers: Counter[str] = Counter()
        self._busy_at: dict[str, float] = {}
        self._has_couch = False

    def look(self) -> None:
        active = Counter(dict(Job.objects.filter(state__in=ACTIVE).values_list("queue").annotate(Count("id"))))
        self._busy_at |= dict.fromkeys(active, time.monotonic())
        needed = self._workers | active
        self._workers = Counter({q: n for q, n in needed.items() if time.monotonic() - self._busy_at[q] < IDLE_S})
        self._has_couch = self._has_couch or Job.objects.filter(queue=Queue.COUCH).exists()

    def wants(self, queue: str, slot: int) -> bool:
        """Where X-rays have ever been aligned, the next patient does not wait for a worker to start."""
        return self._has_couch if queue == Queue.COUCH else self._workers[queue] > slot


def worker(queues: Sequence[str], gpu: str = "", wanted: Callable[[], bool] = lambda: True) -> Child:
    options = [word for queue in queues for word in ("--queue", str(queue))]
    return Child(["worker", *options, *(["--gpu", gpu] if gpu else [])], wanted)


def workers_of_a_host(devices: Sequence[str], demand: Demand) -> list[Child]:
    """Patients on the couch get the first GPU, and long work stays off it where there is another."""
    first, *others = devices = devices or [""]
    long_work = others[::-1] or [first]
    slots = {Queue.COUCH: [first], Queue.STREAM: [first] * STREAMS, Queue.BATCH: long_work, Queue.TRAINING: long_work}
    return [
        worker(["staging"]),
        *(worker([Queue.ROUTINE], gpu) for gpu in devices),
        *(
            worker([queue], gpu, partial(demand.wants, queue, slot))
            for queue, places in slots.items()
            for slot, gpu in enumerate(places)
        ),
    ]


@contextmanager
def supervising(devices: Sequence[str] = ()) -> Iterator[None]:
    """Workers for every queue, on the GPUs given or else on all. Told its GPU, none falls back to the CPU."""
    devices, demand = devices or gpus.found(), Demand()
    with keeping(workers_of_a_host(devices, demand)), repeating(demand.look, every_s=LOOK_S, pause_after_fault_s=5):
        yield


def exit_on_signals() -> None:
    """SIGTERM and Ctrl+C end the process through its open blocks, which stop what they started."""
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda *_: sys.exit(0))


def kept_running(arguments: Sequence[str], *, pass_fds: Sequence[int] = ()) -> AbstractContextManager[None]:
    """Run an `isowarp` command that takes `--parent-pid`, and start it again when it dies."""
    return keeping([Child(arguments, pass_fds=pass_fds)])


@contextmanager
def keeping(children: Sequence[Child]) -> Iterator[None]:
    stopping = threading.Event()
    threads = [threading.Thread(target=_keep, args=(child, stopping)) for child in children]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def _keep(child: Child, stopping: threading.Event) -> None:
    """A worker that is stopped here in mid-job loses nothing: the job starts again with the next worker."""
    early_deaths = 0
    while not stopping.is_set():
        if not child.wanted():
            stopping.wait(0.1)
            continue
        started = time.monotonic()
        status = _run(child, stopping)
        early_deaths = early_deaths + 1 if status is not None and time.monotonic() - started < SETTLED_S else 0
        # Ctrl+C reaches the children first, so a death is only reported after the pause.
        if not stopping.wait(RESTART_DELAYS_S[min(early_deaths, len(RESTART_DELAYS_S) - 1)]) and status is not None:
            log.warning("`isowarp %s` ended with status %s; starting another.", " ".join(child.arguments), status)


def _run(child: Child, stopping: threading.Event) -> int | None:
    """The status with which it ended by itself, or None if it was stopped."""
    command = [*ISOWARP, *child.arguments, "--parent-pid", str(os.getpid())]
    try:
        process = subprocess.Popen(command, pass_fds=child.pass_fds)
    except OSError:  # as when the host has no memory left
        log.exception("A process could not be started.")
        return 1
    while process.poll() is None and child.wanted() and not stopping.wait(0.2):
        pass
    status = process.poll()
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_S)
    process.kill()
    process.wait()
    return status
