"""Restoring into an empty installation.

The database gets the tables that it had when the backup was made, then the rows, and is then upgraded like any other.
So a backup fits every later release, and needs no conversion of its own.
"""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.apps import apps
from django.db import connection, transaction

from isowarp.errors import InputError
from isowarp.progress import Progress, between, silent
from isowarp_platform import installation, integrity, schema, startup, storage
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.backups import rows
from isowarp_platform.backups.layout import Backup, advancing
from isowarp_platform.backups.mirror import files_in, kept_folders
from isowarp_platform.installation import RESTORING
from isowarp_platform.jobs.attempts import interrupt
from isowarp_platform.jobs.models import ACTIVE, Job, JobKind, JobState
from isowarp_platform.jobs.services import end

NOT_RESUMED = {
    JobKind.SENDING: "A backup was restored; check that the acceptance still stands and what has arrived, then retry.",
    JobKind.STREAM: "A backup was restored, which ends every live stream.",
}
"""A sending may have been done, or its result withdrawn, since the backup. And a trial restore must send nothing."""
FIRST_START_LEAVES = {"keys/secret"}


@dataclass(frozen=True)
class Restored:
    backup: Backup
    check: integrity.Check
    faults: list[str]
    resumed_jobs: int
    failed_jobs: int


def check_backup(folder: Path, progress: Progress = silent) -> Backup:
    """Read all of it, and change nothing. It needs no database."""
    backup = _open(folder, progress)
    backup.read_files(None, advancing(progress, backup.manifest.file_bytes, "Checking the files"))
    return backup


def restore_backup(folder: Path, *, accept_faults: bool = False, progress: Progress = silent) -> Restored:
    if folder.resolve().is_relative_to(storage.folder()):
        raise InputError(f"The backup must lie outside the data folder, {storage.folder()}.")
    with installation.alone():
        _check_empty()
        backup = _open(folder, progress)
        if backup.manifest.faults and not accept_faults:
            raise InputError(
                f"The installation had faults when this backup was made ({backup.manifest.faults}); "
                "use an earlier one, or restore it as it is with --accept-faults."
            )
        storage.folder(RESTORING).touch()
        storage.sync([storage.folder()])
        try:
            _clear(restoring=True)
            return _fill(backup, accept_faults, progress)
        except BaseException:
            _clear(restoring=False)
            raise
        finally:
            if RESTORING not in connection.introspection.table_names():
                storage.folder(RESTORING).unlink()


def _open(folder: Path, progress: Progress) -> Backup:
    progress(0, "Checking the backup")
    backup = Backup.at(folder)
    backup.check_records()
    schema.check_known(backup.manifest.migrations, "backup")
    return backup


def _check_empty() -> None:
    """What an interrupted restore left counts as empty. Each part has a mark of its own, as either may be another's."""
    installation.check_format()
    tables = set(connection.introspection.table_names())
    if RESTORING not in tables:
        if any(_has_rows(table) for table in tables & rows.kept_models(apps).keys()):
            raise InputError("The database is in use already; restore into a new data folder and an empty database.")
        if others := tables - {*connection.introspection.django_table_names(), "django_migrations"}:
            raise InputError(f"The database holds the table {min(others)}; restore into an empty database.")
    names = (name for name, _ in files_in(kept_folders()) if name not in FIRST_START_LEAVES)
    if not storage.folder(RESTORING).exists() and (name := next(names, None)):
        raise InputError(f"The data folder {storage.folder()} holds {name}; restore into a new one.")


def _has_rows(table: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")  # noqa: S608
        return cursor.fetchone() is not None


def _clear(*, restoring: bool) -> None:
    for name in kept_folders():
        # A folder may be a link to another disk, or that disk's mount point, and then only what it holds goes.
        for path in storage.folder(name).iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        with suppress(OSError):
            storage.folder(name).rmdir()
    with connection.schema_editor() as editor:
        for table in connection.introspection.table_names():
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})
        if restoring:
            editor.execute(f"CREATE TABLE {RESTORING} (nothing_yet integer)")
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")  # Dropped tables would stay readable in the file.


def _fill(backup: Backup, accept_faults: bool, progress: Progress) -> Restored:
    facts = backup.manifest
    if facts.file_bytes > (free := shutil.disk_usage(storage.folder()).free):
        raise InputError(f"The restore needs over {facts.file_bytes / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free.")
    backup.read_files(storage.folder(), advancing(between(progress, 0, 0.4), facts.file_bytes, "Copying the files"))
    for name, _ in files_in(["archive"]):
        storage.folder(name).chmod(storage.ORIGINAL_MODE)
    storage.sync(path for name in kept_folders() for path in storage.tree(storage.folder(name)))
    progress(0.4, "Creating the database")
    rows.load_tables(schema.create_tables(facts.migrations), backup.folder, facts.tables, between(progress, 0.4, 0.6))
    progress(0.6, "Upgrading the database")
    startup.upgrade()
    check = integrity.Check(facts.head)
    faults = list(check.problems(between(progress, 0.65, 1)))
    if faults and not accept_faults:
        raise InputError(f"Nothing was restored, because the result did not verify ({len(faults)} faults): {faults[0]}")
    with transaction.atomic(), connection.cursor() as cursor:
        record(
            EventKind.BACKUP_RESTORED,
            actor=None,
            department_id=None,
            subject=None,
            sha256=backup.sha256,
            made_at=facts.made_at.isoformat(timespec="seconds"),
            release=facts.software_version,
            faults=len(faults),
        )
        resumed, failed = _settle_jobs()
        cursor.execute(f"DROP TABLE {RESTORING}")
    return Restored(backup, check, faults, resumed, failed)


def _settle_jobs() -> tuple[int, int]:
    """How many wait for a worker, and how many have failed. The workers that held them are not this installation's."""
    active = Job.objects.filter(state__in=ACTIVE)
    ending = list(active.filter(kind__in=NOT_RESUMED))
    for job in ending:
        end(job, JobState.FAILED, NOT_RESUMED[JobKind(job.kind)])
    for job in active.filter(state=JobState.RUNNING):
        interrupt(job)
    return active.count(), len(ending)
