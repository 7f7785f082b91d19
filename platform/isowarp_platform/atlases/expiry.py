"""An import's zip holds raw scans, out of any erasure's reach, so it stays only while its job may need it."""

from contextlib import suppress

from django.db import transaction
from django.db.models import Q

from isowarp_platform import storage
from isowarp_platform.accounts.purging import remove_paths
from isowarp_platform.atlases.models import Import
from isowarp_platform.jobs.hosts import database_time
from isowarp_platform.jobs.models import JobState
from isowarp_platform.patients.expiry import UNFINISHED_FOR


def expire_imports() -> None:
    if not (folders := set(storage.folder("atlas-imports").glob("*"))):
        return
    since = database_time() - UNFINISHED_FOR
    spent = Import.objects.filter(Q(job__state=JobState.SUCCEEDED) | Q(job__finished_at__lt=since))
    for request in (request for request in spent if request.folder in folders):
        with transaction.atomic():
            request.job.lock()  # so that no retry starts on a zip that is about to go
            if spent.filter(id=request.id).exists():
                remove_paths([request.folder])
    # A server that dies while it receives a zip leaves no row.
    for folder in folders - {request.folder for request in Import.objects.all()}:
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < since.timestamp():
                remove_paths([folder])
