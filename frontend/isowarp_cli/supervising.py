"""Keeping worker processes alive: some always, and some only while there is work for them."""

import logging
import os
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from isowarp_cli.platform_options import ISOWARP
from isowarp_platform.jobs.broker import ON_DEMAND, queue_name
from isowarp_platform.jobs.models import Job, JobState
from isowarp_platform.repeating import repeating

log = logging.getLogger(__name__)

RESTART_DELAY_S = 1.0
GRACE_S = 3.0
LOOK_S = 0.5
IDLE_S = 300.0
"""An idle worker stays this long, so that the next stream or training finds its programs compiled."""


class _Demand:
    """How many workers each queue has needed at once since it was last idle."""

    def __init__(self) -> None:
        self._workers: Counter[str] = Counter()
        self._busy_at: dict[str, float] = {}

    def look(self) -> None:
        kinds = Job.objects.filter(state__in=[JobState.QUEUED, JobState.RUNNING]).values_list("kind", flat=True)
        active = Counter(map(queue_name, kinds))
        self._busy_at |= dict.fromkeys(active, time.monotonic())
        needed = self._workers | active
        self._workers = Counter({q: n for q, n in needed.items() if time.monotonic() - self._busy_at[q] < IDLE_S})

    def wants(self, queue: str, slot: int) -> bool:
        return self._workers[queue] > slot


@contextmanager
def supervising(standing: Sequence[str]) -> Iterator[None]:
    """One worker for each standing queue, and those of `ON_DEMAND` when jobs wait for them."""
    stopping, demand = threading.Event(), _Demand()
    wishes: list[tuple[str, Callable[[], bool]]] = [(queue, lambda: True) for queue in standing]
    wishes += [(queue, partial(demand.wants, queue, slot)) for queue, most in ON_DEMAND.items() for slot in range(most)]
    threads = [threading.Thread(target=_keep_worker, args=(*wish, stopping)) for wish in wishes]
    for thread in threads:
        thread.start()
    try:
        with repeating(demand.look, every_s=LOOK_S):
            yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def _keep_worker(queue: str, wanted: Callable[[], bool], stopping: threading.Event) -> None:
    """A worker that is killed here in mid-job loses nothing: the job starts again with the next worker."""
    while not stopping.is_set():
        if not wanted():
            stopping.wait(0.2)
            continue
        worker = subprocess.Popen([*ISOWARP, "worker", "--queue", queue, "--parent-pid", str(os.getpid())])
        while worker.poll() is None and wanted() and not stopping.wait(0.2):
            pass
        died = worker.poll() is not None
        worker.terminate()
        with suppress(subprocess.TimeoutExpired):
            worker.wait(GRACE_S)
        worker.kill()
        worker.wait()
        if not stopping.wait(RESTART_DELAY_S) and died:
            log.warning("The %s worker ended with status %s; starting another.", queue, worker.returncode)
