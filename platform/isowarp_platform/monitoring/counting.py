"""Counts of requests, added up over the web processes of one server."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prometheus_client import Counter, Histogram
    from prometheus_client.metrics_core import Metric

SHARED = "PROMETHEUS_MULTIPROC_DIR"
BUCKETS_S = (0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
MEMORY = Path("/dev/shm")  # noqa: S108 (the folder made in it has a random name)

_instruments: list[tuple["Counter", "Histogram"]] = []
_making = Lock()


@contextmanager
def shared_counters() -> Iterator[None]:
    """This process and those that it starts in the block count together. Enter it before the first request."""
    # The counts are mapped files, and a process dies if it touches one on a full disk. So they stay in memory.
    with tempfile.TemporaryDirectory(prefix="isowarp-metrics-", dir=MEMORY if MEMORY.is_dir() else None) as folder:
        os.environ[SHARED] = folder
        try:
            yield
        finally:
            del os.environ[SHARED]


def count_request(route: str, method: str, status: int, duration_s: float) -> None:
    requests, durations = _made()
    requests.labels(route, method, status).inc()
    durations.labels(route).observe(duration_s)


def counted() -> list["Metric"]:
    from prometheus_client.multiprocess import MultiProcessCollector

    if folder := os.environ.get(SHARED):
        return list(MultiProcessCollector(None, folder).collect())  # type: ignore[no-untyped-call]
    return [metric for instrument in _made() for metric in instrument.collect()]


def _made() -> tuple["Counter", "Histogram"]:
    # Imported late, because the library decides on import whether its counts are shared.
    from prometheus_client import Counter, Histogram

    with _making:
        if not _instruments:
            requests = Counter("isowarp_requests", "Requests answered.", ["route", "method", "status"], registry=None)
            durations = Histogram(
                "isowarp_request_seconds", "Time until an answer starts.", ["route"], buckets=BUCKETS_S, registry=None
            )
            _instruments.append((requests, durations))
    return _instruments[0]
