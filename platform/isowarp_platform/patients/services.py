"""Uploads and their conflicts. Staging itself runs in a worker, through `unpacking`, `filing` and `volumes`."""

import hashlib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from isowarp.errors import InputError
from isowarp.io.limits import GIB, MAX_FILES, check_file_bytes
from isowarp_platform import faults, storage
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs.models import Job, JobKind
from isowarp_platform.jobs.services import create_job
from isowarp_platform.patients.models import (
    Conflict,
    Instance,
    Outcome,
    Resolution,
    Upload,
    UploadFile,
    Volume,
    VolumeState,
)

MAX_UPLOAD_BYTES = 64 * GIB
MAX_OFFERED_FILES = 5_000
MAX_NAME_LENGTH = 500
CHUNK_BYTES = 1024**2
gaps_accepted = Signal()
"""Sent with `conflict`, in its transaction, when a volume becomes ready without a staging job."""


class Readable(Protocol):
    """An open file, an uploaded file or a request."""

    def read(self, size: int, /) -> bytes: ...


@transaction.atomic
def open_upload(*, user: User | None, department: Department) -> Upload:
    require(user, Action.UPLOAD, department.id)
    upload = Upload.objects.create(department=department, created_by=user)
    record(EventKind.UPLOAD_OPENED, actor=user, department_id=department.id, subject=upload)
    return upload


@transaction.atomic
def offer_files(*, user: User, upload: Upload, names_by_sha256: Mapping[str, str]) -> set[str]:
    """The hashes that need not be sent: this upload has them, or the department has them already."""
    require(user, Action.UPLOAD, upload.department_id)
    if len(names_by_sha256) > MAX_OFFERED_FILES:
        raise InputError(f"Offer at most {MAX_OFFERED_FILES:,} files at a time.")
    upload.lock()
    received = set(upload.files.filter(sha256__in=names_by_sha256).values_list("sha256", flat=True))
    archived = Instance.objects.filter(
        sha256__in=names_by_sha256.keys() - received,
        replaced=False,
        series__study__patient__department_id=upload.department_id,
    )
    skipped = [
        UploadFile(
            upload=upload,
            name=shown_name(names_by_sha256[instance.sha256]),
            sha256=instance.sha256,
            size=instance.size,
            outcome=Outcome.ALREADY_THERE,
            series_id=instance.series_id,
        )
        for instance in archived
    ]
    _count_in(upload, files=len(skipped), size=0)
    return received | {file.sha256 for file in UploadFile.objects.bulk_create(skipped)}


def add_file(*, user: User | None, upload: Upload, name: str, content: Readable, sha256: str = "") -> UploadFile:
    """Stream one file to disk. The same content again changes nothing. With `sha256`, a damaged transfer is refused."""
    require(user, Action.UPLOAD, upload.department_id)
    _require_open(upload)
    upload.folder.mkdir(parents=True, exist_ok=True)
    draft = upload.folder / f"draft-{uuid4()}"
    try:
        found_sha256, size = _receive(content, draft)
        if sha256 and sha256.lower() != found_sha256:
            raise InputError("The file arrived damaged: its SHA-256 is not the one given.")
        with transaction.atomic():
            upload.lock()
            if known := upload.files.filter(sha256=found_sha256).first():
                return known
            _count_in(upload, files=1, size=size)
            draft.replace(upload.folder / found_sha256)
            storage.sync([upload.folder])
            return upload.files.create(name=shown_name(name), sha256=found_sha256, size=size)
    finally:
        draft.unlink(missing_ok=True)


@transaction.atomic
def finish_upload(*, user: User | None, upload: Upload) -> Upload:
    """Close the upload and queue its staging. Finishing it again changes nothing."""
    require(user, Action.UPLOAD, upload.department_id)
    upload.lock()
    if upload.job_id is None:
        _require_open(upload)
        if not upload.file_count:
            raise InputError("The upload has no files.")
        queue_staging(user, upload)
        record(
            EventKind.UPLOAD_FINISHED,
            actor=user,
            department_id=upload.department_id,
            subject=upload,
            files=upload.file_count,
        )
    return upload


@transaction.atomic
def resolve_conflict(*, user: User, conflict: Conflict, resolution: str) -> Conflict:
    """Answer with one of `conflict.choices`. Files that may now be taken are staged again, as `upload.job`."""
    department_id = conflict.upload.department_id
    require(user, Action.UPLOAD, department_id)
    conflict.upload.department.lock()
    conflict.lock()
    if conflict.resolution:
        raise StaleError("The conflict has been resolved already.")
    if resolution not in conflict.choices:
        raise InputError(f"Resolve this conflict with one of {', '.join(conflict.choices)}.")
    conflict.resolution, conflict.resolved_by, conflict.resolved_at = resolution, user, timezone.now()
    conflict.save()
    if resolution == Resolution.USE_WITH_GAPS:
        Volume.objects.filter(conflicts=conflict, state=VolumeState.HELD).update(state=VolumeState.READY)
        gaps_accepted.send(Conflict, conflict=conflict)
    elif resolution == Resolution.DISCARD:
        conflict.files.update(outcome=Outcome.SET_ASIDE, reason="It was left out when its conflict was resolved.")
    else:
        conflict.files.update(outcome=Outcome.WAITING)
        queue_staging(user, conflict.upload)
    record(
        EventKind.CONFLICT_RESOLVED,
        actor=user,
        department_id=department_id,
        patient_id=conflict.patient_id,
        subject=conflict,
        conflict=conflict.kind,
        resolution=str(resolution),
    )
    return conflict


def check_upload_size(files: int, size_bytes: int) -> None:
    if files > MAX_FILES or size_bytes > MAX_UPLOAD_BYTES:
        raise InputError(f"An upload holds at most {MAX_FILES:,} files and {MAX_UPLOAD_BYTES // GIB} GiB.")


def shown_name(name: str) -> str:
    return printable(name[-MAX_NAME_LENGTH:]) or "unnamed"


def printable(text: str) -> str:
    """Without the control characters and stray surrogates that a database or terminal cannot take."""
    return "".join("?" if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in text)


def _receive(content: Readable, path: Path) -> tuple[str, int]:
    digest, size = hashlib.sha256(), 0
    with path.open("wb") as file:
        while chunk := content.read(CHUNK_BYTES):
            size += len(chunk)
            check_file_bytes(size)
            faults.require_room()
            digest.update(chunk)
            file.write(chunk)
    storage.sync([path])
    return digest.hexdigest(), size


def _require_open(upload: Upload) -> None:
    if not upload.is_open:
        over = "has expired" if upload.expired else "is finished"
        raise StaleError(f"The upload {over}; open a new one for more files.")


def _count_in(upload: Upload, *, files: int, size: int) -> None:
    _require_open(upload)
    check_upload_size(upload.file_count + files, upload.size + size)
    upload.file_count += files
    upload.size += size
    upload.save(update_fields=["file_count", "size"])


def queue_staging(user: User | None, upload: Upload) -> Job:
    upload.job = create_job(user=user, kind=JobKind.STAGING, subject=upload, department_id=upload.department_id)
    upload.save(update_fields=["job"])
    return upload.job
