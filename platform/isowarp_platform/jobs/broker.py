"""The Celery broker. Tasks are sent by name, so the platform never imports the workers."""

from functools import cache
from typing import Any

from celery import Celery
from django.conf import settings
from kombu.transport.sqlalchemy import Transport
from sqlalchemy import URL

from isowarp_platform import storage
from isowarp_platform.jobs.models import Job, JobKind

# The transport hands its options to SQLAlchemy, which refuses this one, so it cannot be configured.
Transport.polling_interval = 0.1

STANDING = ("staging", "compute")
ON_DEMAND = {"training": 1, "stream": 4}
"""Jobs that hold a worker for minutes or hours, and the most workers that one host starts for them."""
QUEUES = (*STANDING, *ON_DEMAND)


def task_name(kind: str) -> str:
    return f"isowarp.{kind}"


def queue_name(kind: str) -> str:
    """Work that needs no JAX has a queue of its own, so that it never waits for a long computation."""
    if kind in (JobKind.TRAINING, JobKind.STREAM):
        return str(kind)
    return "staging" if kind in (JobKind.STAGING, JobKind.HISTOGRAMS, JobKind.SENDING) else "compute"


@cache
def celery_app() -> Celery:
    embedded = URL.create("sqlite", database=str(storage.folder("broker.sqlite3")), query={"timeout": "30"})
    app = Celery("isowarp", broker=settings.BROKER_URL or f"sqla+{embedded.render_as_string()}", fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_default_queue="compute",
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    return app


def send(job: Job) -> None:
    celery_app().send_task(task_name(job.kind), [str(job.id)], queue=queue_name(job.kind))


def create_tables() -> None:
    """Done once at start-up, because the embedded broker's users would race to do it."""
    if not settings.BROKER_URL:
        with celery_app().connection_for_write() as connection:
            channel: Any = connection.default_channel
            for queue in QUEUES:
                channel.queue_declare(queue)


def prune() -> None:
    """The embedded broker only hides the messages that it has delivered."""
    if not settings.BROKER_URL:
        with celery_app().connection_for_write() as connection:
            channel: Any = connection.default_channel
            with channel.session as session:
                session.query(channel.message_cls).filter_by(visible=False).delete()
                session.commit()
