"""Jobs on nothing, for tests of the queues and for stand-in tasks."""

from isowarp_platform.jobs.services import create_job


def empty_job(department, kind="registration", subject=None):
    return create_job(user=None, kind=kind, subject=subject or department, department_id=department.id)
