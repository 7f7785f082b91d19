"""Departments, users, uploads and jobs for tests that run the platform in their own process."""

from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from django.db import connection

from isowarp.errors import InputError
from isowarp_platform.accounts.models import Department, Role, User
from isowarp_platform.accounts.services import create_department, create_user
from isowarp_platform.jobs.models import Job, JobKind, JobState
from isowarp_platform.patients import services

PASSWORD = "only-for-the-tests"


@dataclass(frozen=True)
class Site:
    """One user for each role in `department`, named after it, and `outsider` with every role in `other_department`."""

    department: Department
    other_department: Department
    uploader: User
    reviewer: User
    auditor: User
    admin: User
    outsider: User

    @classmethod
    def create(cls):
        ours, other = (create_department(user=None, name=name) for name in ("Radiotherapy", "Other hospital"))
        users = {role.value: add_user(ours, role.value, role) for role in Role}
        return cls(ours, other, outsider=add_user(other, "outsider", *Role), **users)

    def upload(self, *paths, user=None, stage=True):
        """Upload files and folders as the uploader, or as `user` into their department, and stage them."""
        user = user or self.uploader
        upload = services.open_upload(user=user, department=user.memberships.first().department)
        for path in map(Path, paths):
            for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
                with file.open("rb") as content:
                    services.add_file(user=user, upload=upload, name=file.name, content=content)
        services.finish_upload(user=user, upload=upload)
        if stage:
            run_queued_jobs()
            upload.job.refresh_from_db()
        return upload


def add_user(department, username, *roles):
    return create_user(user=None, department=department, username=username, password=PASSWORD, roles=roles)


def run_queued_jobs(*, second_opinions=False):
    """Do in this process what a worker would. Rows loaded earlier need a refresh.

    QA registers the pair four more times, so it is left without those opinions, and proposes "review", unless asked.
    """
    from isowarp_workers.running import run_job

    for job in list(Job.objects.filter(state=JobState.QUEUED).order_by("created_at")):
        unaided = patch("isowarp.qa.quality.consult", side_effect=InputError("The test asked for none."))
        with unaided if job.kind == JobKind.REGISTRATION and not second_opinions else nullcontext():
            run_job(job.id)


@contextmanager
def queue_held():
    """The jobs that are queued now stay queued, although the block runs others."""
    held = Job.objects.filter(id__in=list(Job.objects.filter(state=JobState.QUEUED).values_list("id", flat=True)))
    held.update(state=JobState.CANCELLED)
    yield
    held.update(state=JobState.QUEUED)


def drop_audit_triggers():
    """What somebody who owns the database could do."""
    statements = {
        "sqlite": ["DROP TRIGGER audit_event_no_update", "DROP TRIGGER audit_event_no_delete"],
        "postgresql": ["DROP TRIGGER audit_event_append_only ON audit_event"],
    }
    with connection.cursor() as cursor:
        for statement in statements[connection.vendor]:
            cursor.execute(statement)
