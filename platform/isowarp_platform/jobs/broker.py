"""The Celery broker. A message only wakes workers, which then take their jobs from the database.

So one that is lost, late or doubled does no harm. It is sent by name, and the platform never imports the workers.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import kombu
from celery import Celery
from django.conf import settings
from kombu.common import Broadcast
from kombu.transport.sqlalchemy import Transport
from sqlalchemy import URL

from isowarp_platform import storage
from isowarp_platform.jobs.models import Job, Queue

log = logging.getLogger(__name__)

# The transport hands its options to SQLAlchemy, which refuses this one, so it cannot be configured.
Transport.polling_interval = 0.1

WAKE = "isowarp.wake"
"""The one task, whatever the kind of job."""
TIMEOUT_S = 1.0
"""The longest that a request waits for each step of a broker that has fallen silent."""
_TIMEOUTS = ("socket_connect_timeout", "socket_timeout", "read_timeout", "write_timeout")  # Redis's two, and AMQP's


def is_embedded() -> bool:
    return not settings.BROKER_URL


@cache
def celery_app() -> Celery:
    embedded = URL.create("sqlite", database=str(storage.folder("broker.sqlite3")), query={"timeout": "30"})
    app = Celery("isowarp", broker=settings.BROKER_URL or f"sqla+{embedded.render_as_string()}", fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_queues=list(map(_channel, Queue.values)),
        task_default_queue=Queue.ROUTINE.value,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
    )
    return app


def send(job: Job) -> None:
    """Never fails: workers also look for jobs by themselves."""
    queue: Any = celery_app().amqp.queues[job.queue]
    try:
        with connected() as connection:
            declared = [queue if is_embedded() else queue.exchange]
            celery_app().send_task(
                WAKE, [str(job.id)], queue=queue, declare=declared, connection=connection, retry=False
            )
    except Exception as error:  # each broker's client has errors of its own
        log.warning("The broker took no message for job %s (%s).", job.id, type(error).__name__, extra={"job": job.id})


@contextmanager
def connected() -> Iterator[kombu.Connection]:
    """A connection for one use, so that none is ever left over from before the broker restarted."""
    options = {} if is_embedded() else dict.fromkeys(_TIMEOUTS, TIMEOUT_S)
    with celery_app().connection_for_write(connect_timeout=TIMEOUT_S, transport_options=options) as connection:
        yield connection.ensure_connection(max_retries=0)


def create_tables() -> None:
    """Done once at start-up, because the embedded broker's users would race to do it."""
    if is_embedded():
        with connected() as connection:
            channel: Any = connection.default_channel
            for queue in Queue.values:
                channel.queue_declare(queue)


def prune() -> None:
    """The embedded broker only hides the messages that it has delivered."""
    if is_embedded():
        with connected() as connection:
            channel: Any = connection.default_channel
            with channel.session as session:
                session.query(channel.message_cls).filter_by(visible=False).delete()
                session.commit()


def _channel(queue: str) -> kombu.Queue:
    """Every worker hears every message, since one that is busy must not swallow what an idle one waits for.

    The embedded broker cannot do that, so there a busy worker stops listening.
    """
    return kombu.Queue(queue) if is_embedded() else Broadcast(f"isowarp.{queue}", alias=queue)
