"""Prometheus's metrics. All but the requests' are read from the database, so every web process gives the same."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.http import HttpResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from isowarp import __version__
from isowarp_platform.monitoring import counting, health
from isowarp_platform.monitoring.selectors import SystemStatus, get_system

OF_EACH_QUEUE = {
    "workers": ("workers", "Living workers that serve the queue."),
    "waiting": ("waiting_jobs", "Jobs that wait."),
    "running": ("running_jobs", "Jobs that run."),
    "longest_wait_s": ("longest_wait_seconds", "How long the oldest waiting job has waited."),
    "succeeded_last_hour": ("succeeded_last_hour", "Jobs that succeeded in the last hour."),
    "failed_last_hour": ("failed_last_hour", "Jobs that failed in the last hour."),
    "mean_wait_s": ("mean_wait_seconds", "The mean wait of the jobs that succeeded in the last hour."),
    "mean_run_s": ("mean_run_seconds", "The mean run time of the jobs that succeeded in the last hour."),
}


def exposition() -> HttpResponse:
    return HttpResponse(generate_latest(_Installation()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Installation(Collector):
    def collect(self) -> Iterator[Metric]:
        yield InfoMetricFamily("isowarp", "This web server's release.", {"version": __version__})
        yield from counting.counted()
        parts = health.readiness()
        system = get_system(None) if all(parts.values()) else None
        parts["broker"] = system.broker_answers if system else health.broker_answers()
        yield _gauge("up", "Whether this web server can use that part.", ["part"], {(k,): v for k, v in parts.items()})
        if system:
            yield from _of_work(system)


def _of_work(system: SystemStatus) -> Iterator[Metric]:
    yield _gauge("disk_free_bytes", "Free space for the data folder.", [], {(): system.disk_free_bytes})
    yield _gauge("disk_total_bytes", "The size of the data folder's disk.", [], {(): system.disk_total_bytes})
    yield _gauge("warnings", "Warnings on the System page.", [], {(): len(system.warnings)})
    for field, (name, meaning) in OF_EACH_QUEUE.items():
        yield _gauge(f"queue_{name}", meaning, ["queue"], {(one.name,): getattr(one, field) for one in system.queues})
    states = {(state,): sum(one.state == state for one in system.workers) for state in ("idle", "busy", "silent")}
    yield _gauge("workers", "Worker processes.", ["state"], states)
    busy = {(one.host, one.name): one.busy for one in system.devices}
    yield _gauge("device_busy_workers", "Workers that are running a job on the device.", ["host", "device"], busy)


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float | None]) -> Metric:
    gauge = GaugeMetricFamily(f"isowarp_{name}", meaning, labels=labels)
    for key, value in values.items():
        if value is not None:
            gauge.add_metric(key, value)
    return gauge
