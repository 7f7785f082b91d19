"""The part of an erasure that no transaction can hold: files, and what the database's own file still has of the rows.

Every step can be repeated. The request that erases runs them, and workers run them again for as long as its row exists.
"""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from uuid import UUID

from django.apps import apps
from django.db import connection, transaction
from django.utils import timezone

from isowarp_platform import storage
from isowarp_platform.accounts.models import Department, Erasure
from isowarp_platform.accounts.reach import CHUNK_KEYS
from isowarp_platform.entity import Entity
from isowarp_platform.patients.models import Instance, Outcome, UploadFile

SETTLING = timedelta(minutes=10)
"""By then, a job that was running has stopped, and a folder that was being published has its row."""
PUBLISHED = ("results", "volumes", "overlays", "exports", "atlases")
BY_TARGET = "atlases/*/registrations/*"
"""Named after a row that was there before them, so none is still waiting for its row."""
WAIT_FOR_READERS_MS = 1_000


def purge_on_commit(department: Department, paths: Iterable[Path], originals: Iterable[str] = ()) -> None:
    """Call it in the transaction that deletes the rows."""
    Erasure.objects.create(
        department=department,
        paths=sorted({str(path.relative_to(storage.folder())) for path in paths}),
        originals=sorted(originals),
    )
    transaction.on_commit(finish_erasures, robust=True)


def finish_erasures() -> None:
    if not Erasure.objects.exists():
        return
    with storage.taking_turns("erase"):
        if fresh := list(Erasure.objects.filter(purged=False)):
            for erasure in fresh:
                remove_paths(storage.folder(path) for path in erasure.paths)
                _remove_originals(erasure)
            _compact_database()
            Erasure.objects.filter(id__in=[erasure.id for erasure in fresh]).update(purged=True)
        if _empty_journal():
            for erasure in Erasure.objects.filter(purged=True, created_at__lt=timezone.now() - SETTLING):
                remove_paths(_ownerless(erasure))
                erasure.delete()


def remove_paths(paths: Iterable[Path]) -> None:
    changed = set()
    for path in paths:
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            changed.add(path.parent)
    storage.sync(filter(Path.exists, changed))


@transaction.atomic
def _remove_originals(erasure: Erasure) -> None:
    """Another patient may hold the same file, and the patient may have been uploaded again since."""
    erasure.department.lock()
    instances = Instance.objects.filter(series__study__patient__department=erasure.department)
    unfiled = UploadFile.objects.filter(
        upload__department=erasure.department, series=None, outcome__in=[Outcome.WAITING, Outcome.CONFLICT]
    )
    for start in range(0, len(erasure.originals), CHUNK_KEYS):
        hashes = set(erasure.originals[start : start + CHUNK_KEYS])
        for holders in (instances, unfiled):
            hashes -= set(holders.filter(sha256__in=hashes).values_list("sha256", flat=True))
        remove_paths(storage.original_path(erasure.department_id, sha256) for sha256 in hashes)


def _ownerless(erasure: Erasure) -> list[Path]:
    """Folders named after a row that does not exist: written by a job after the erasure, or by a worker that died."""
    paths = [*map(storage.folder, erasure.paths), *storage.folder().glob(BY_TARGET)]
    for path in (path for name in PUBLISHED for path in storage.folder(name).glob("*")):
        with suppress(FileNotFoundError):
            if path.stat().st_ctime < erasure.created_at.timestamp():
                paths.append(path)
    by_id = {}
    for path in paths:
        with suppress(ValueError):
            by_id[path] = UUID(path.name)
    unknown = set(by_id.values())
    for model in apps.get_models():
        if issubclass(model, Entity):
            unknown -= model._base_manager.only("id").in_bulk(unknown).keys()
    return [path for path, key in by_id.items() if key in unknown]


def _compact_database() -> None:
    """SQLite leaves copies of rows in free pages, and in the gaps of pages that it has split. A rewrite does not."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")


def _empty_journal() -> bool:
    """False if a long read keeps the write-ahead log in use. Writers wait meanwhile, so this waits only briefly."""
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        (usual_ms,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {WAIT_FOR_READERS_MS}")
        try:
            busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual_ms}")
    return not busy
