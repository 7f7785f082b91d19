"""Jobs on nothing, for tests of the queues and for stand-in tasks."""

from unittest.mock import patch

from isowarp_platform.jobs.models import Queue
from isowarp_platform.jobs.services import create_job
from isowarp_workers import care


def empty_job(department, kind="registration", subject=None):
    return create_job(user=None, kind=kind, subject=subject or department, department_id=department.id)


def tend():
    """One round of a worker's care, which here must not close the connection that holds the test's transaction."""
    with patch.object(care, "close_old_connections"):
        care.Care([Queue.UPLOADS]).tend()
