"""Backing up without holding anybody up.

A file is stored before its row is committed, and deleted after its row is. So the files are copied first, then the
database is frozen for this process alone, and the files are caught up with. If a file that the frozen rows need went
before it was copied, or somebody was erased, the second part is done again.
"""

import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from django.apps import apps
from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from isowarp.errors import InputError
from isowarp.progress import Progress, between, silent
from isowarp_platform import integrity, schema, storage
from isowarp_platform.accounts.purging import finish_erasures
from isowarp_platform.atlases.models import Import
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.backups import layout, rows
from isowarp_platform.backups.layout import Backup, Manifest
from isowarp_platform.backups.mirror import PASSING, Mirror, files_in, kept_folders, name_of
from isowarp_platform.entity import Entity
from isowarp_platform.jobs.models import ACTIVE, JobState
from isowarp_platform.learning.services import drop_spent_checkpoints
from isowarp_platform.patients.models import Instance, Outcome, Upload, UploadFile

MOST_ROUNDS = 10
UNSTAGED = Q(outcome=Outcome.WAITING, conflict=None)
ERASURE = Q(kind=EventKind.PATIENT_ERASED) | Q(kind=EventKind.LIBRARY_CHANGED, details__action="erased")


@dataclass(frozen=True)
class Made:
    backup: Backup
    faults: list[str]
    """What `isowarp verify` would say of the installation. The backup holds it as it is."""
    deleted: list[Path]


class _OvertakenError(Exception):
    """The installation has changed in a way that spoils this round."""


def make_backup(folder: Path, *, keep: int | None = None, progress: Progress = silent) -> Made:
    """Make a backup below `folder`. If it has no faults, delete all but this installation's newest `keep` there."""
    if folder.resolve().is_relative_to(storage.folder()):
        raise InputError(f"A backup must lie outside the data folder, {storage.folder()}.")
    events = Event.objects.order_by("sequence")
    if not (origin := events.filter(kind=EventKind.BACKUP_RESTORED).last() or events.first()):
        raise InputError(f"There is nothing to back up in {storage.folder()}; check ISOWARP_DATA.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Always the same name, so that each backup clears away what a killed one left.
    draft = folder / (layout.UNFINISHED + origin.hash[:16])
    with storage.taking_turns("backup"):
        _discard(draft)
        try:
            draft.mkdir(mode=0o700)
            if draft.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
                raise InputError(f"Other accounts could read a backup in {folder}; mount it for its owner alone.")
            manifest, faults = _fill(draft, origin.hash, progress)
            backup = Backup(_publish(draft), manifest)
            deleted = _surplus(backup, keep) if keep and not faults else []
            for path in deleted:
                _discard(path.rename(draft))  # Renamed first, so that no half-deleted one looks whole.
        finally:
            _discard(draft)
    return Made(backup, faults, deleted)


def _fill(draft: Path, installation: str, progress: Progress) -> tuple[Manifest, list[str]]:
    lacked: set[Path] = set()
    size = sum(status.st_size for _, status in files_in(kept_folders()))
    if size > (free := shutil.disk_usage(draft).free):
        raise InputError(f"The backup needs over {size / 1e9:.1f} GB, and {draft.parent} has {free / 1e9:.1f} GB free.")
    (draft / layout.ROWS).mkdir()  # Pruning removes empty folders, and must stop at the draft.
    with closing(Mirror(draft / layout.FILES)) as mirror:
        mirror.catch_up(kept_folders(), layout.advancing(between(progress, 0, 0.6), size, "Copying the files"))
        connection.close()  # It has been idle for as long as that took, which the server may not have allowed.
        for _ in range(MOST_ROUNDS):
            with suppress(_OvertakenError):
                since = Event.objects.latest("sequence").sequence
                finish_erasures()
                drop_spent_checkpoints()
                mirror.catch_up(PASSING)
                with schema.snapshot():
                    manifest, faults = _freeze(draft, mirror, installation, lacked, between(progress, 0.6, 0.95))
                progress(0.95, "Waiting for the disk")
                _record(Backup.seal(draft, manifest, mirror.hashes()), since)
                return manifest, faults
    raise InputError(f"Files were erased or moved during each of {MOST_ROUNDS} tries; back up at a quieter time.")


def _freeze(
    draft: Path, mirror: Mirror, installation: str, lacked: set[Path], progress: Progress
) -> tuple[Manifest, list[str]]:
    """`lacked` collects the files that a round has missed. One that is missed twice is lost, and not just moved."""
    made_at = timezone.now()
    progress(0, "Catching up with changes")
    mirror.want_none()
    mirror.catch_up(kept_folders())
    if lacking := {path for path in _needed_files() if not mirror.want(path)} - lacked:
        lacked |= lacking
        raise _OvertakenError
    unpublished = tuple(f"{name_of(path)}/" for path in _unpublished_folders())
    mirror.prune(_owners(), lambda name: name.startswith(unpublished))
    check = integrity.Check(sha256_of=mirror.sha256, folder=draft / layout.FILES)
    faults = list(check.problems(between(progress, 0.1, 0.6)))
    tables = rows.write_tables(apps, draft, between(progress, 0.6, 1))
    files, file_bytes = mirror.totals()
    manifest = Manifest(
        installation=installation,
        made_at=made_at,
        database=connection.vendor,
        migrations=schema.applied_migrations(),
        tables=tables,
        files=files,
        file_bytes=file_bytes,
        events=check.events,
        head=check.head,
        faults=len(faults),
    )
    return manifest, faults


def _needed_files() -> Iterator[Path]:
    yield from (path for path, _ in integrity.stored_files())
    for file in UploadFile.objects.filter(UNSTAGED).select_related("upload").iterator():
        yield file.upload.folder / file.sha256
    for request in Import.objects.filter(job__state__in=ACTIVE):
        yield request.archive


def _owners() -> Iterator[str]:
    for model in apps.get_models():
        if issubclass(model, Entity):
            yield from map(str, model._base_manager.order_by().values_list("id", flat=True).iterator())
    filed = Instance.objects.values_list("series__study__patient__department_id", "sha256")
    staged = UploadFile.objects.exclude(UNSTAGED).values_list("upload__department_id", "sha256")
    for originals in (filed, staged):
        yield from (name_of(storage.original_path(*key)) for key in originals.iterator())
    for upload in Upload.objects.exclude(job__state=JobState.SUCCEEDED).iterator():
        yield from (name_of(upload.folder / sha256) for sha256 in upload.files.values_list("sha256", flat=True))


def _unpublished_folders() -> Iterator[Path]:
    """Those of jobs that have yet to fill them, and would find them in their way."""
    for model in integrity.vouching_models():
        if hasattr(model, "job"):
            waiting = model.objects.filter(job__isnull=False, file_hashes={}).exclude(job__state=JobState.SUCCEEDED)
            yield from (row.folder for row in waiting)


@transaction.atomic
def _record(backup: Backup, since: int) -> None:
    """The event comes first: it locks the trail, so no erasure can slip in between the question and the commit."""
    facts = backup.manifest
    record(
        EventKind.BACKUP_MADE,
        actor=None,
        department_id=None,
        subject=None,
        sha256=backup.sha256,
        events=facts.events,
        files=facts.files,
        faults=facts.faults,
    )
    if Event.objects.filter(ERASURE, sequence__gt=since).exists():
        raise _OvertakenError


def _publish(draft: Path) -> Path:
    while (target := draft.with_name(f"{layout.PREFIX}{timezone.now():%Y%m%dT%H%M%SZ}")).exists():
        time.sleep(0.1)
    draft.rename(target)
    storage.sync([target.parent])
    return target


def _surplus(newest: Backup, keep: int) -> list[Path]:
    """Never another installation's, nor one that this release cannot read."""
    own = []
    for path in layout.backups_in(newest.folder.parent):
        with suppress(InputError):
            if path != newest.folder and (one := Backup.at(path)).manifest.installation == newest.manifest.installation:
                own.append(one)
    return [one.folder for one in sorted(own, key=lambda one: one.manifest.made_at, reverse=True)[keep - 1 :]]


def _discard(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
