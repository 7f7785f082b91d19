"""Staging's first step: zips become the files in them, and files become headers."""

import shutil

from django.db.models import Count, QuerySet, Sum

from isowarp.errors import InputError
from isowarp.io import archives
from isowarp.io.dicom import Header, find_volumes, read_header
from isowarp_platform import faults, storage
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.patients.models import Outcome, Upload, UploadFile
from isowarp_platform.patients.services import check_upload_size, printable, shown_name

BATCH = 500


def waiting_files(upload: Upload) -> QuerySet[UploadFile]:
    return upload.files.filter(outcome=Outcome.WAITING).select_related("conflict").order_by("created_at", "name")


def unpack(attempt: Attempt, upload: Upload, archive: UploadFile) -> None:
    """Add a zip's members to the upload as if each had been sent alone, or set the zip aside."""
    folder = attempt.scratch / "zip"
    folder.mkdir()
    try:
        unpacked = archives.unpack_zip(upload.folder / archive.sha256, folder)
        so_far = upload.files.exclude(outcome=Outcome.UNPACKED).aggregate(files=Count("id"), size=Sum("size"))
        check_upload_size(so_far["files"] + unpacked.entries - 1, so_far["size"] + unpacked.size_bytes)
        if not unpacked.files and not unpacked.bad:
            raise InputError("The zip archive is empty.")
        faults.require_room()  # now, while removing the scratch folder still gives the room back
        members = _take_members(upload, archive, unpacked)
    except InputError as error:
        set_aside(attempt, {str(error): [archive]})
    else:
        with attempt.publishing():
            if waiting_files(upload).filter(id=archive.id).update(outcome=Outcome.UNPACKED):
                UploadFile.objects.bulk_create(members)
    shutil.rmtree(folder)


def usable_header(upload: Upload, file: UploadFile) -> Header:
    """Raises InputError with the reason for a file that is not to be archived."""
    held_before = file.conflict_id is not None
    path = storage.original_path(upload.department_id, file.sha256) if held_before else upload.folder / file.sha256
    header = read_header(path)
    if header.kind == "other":
        raise InputError(find_volumes([header]).set_aside[0].reason)
    return header


def set_aside(attempt: Attempt, files_by_reason: dict[str, list[UploadFile]]) -> None:
    with attempt.publishing():
        for reason, files in files_by_reason.items():
            for start in range(0, len(files), BATCH):
                ids = [file.id for file in files[start : start + BATCH]]
                rows = UploadFile.objects.filter(id__in=ids, outcome=Outcome.WAITING)
                rows.update(outcome=Outcome.SET_ASIDE, reason=printable(reason))


def _take_members(upload: Upload, archive: UploadFile, unpacked: archives.Unpacked) -> list[UploadFile]:
    def member(name: str, **fields: object) -> UploadFile:
        return UploadFile(upload=upload, name=shown_name(f"{archive.name}/{name}"), **fields)

    members = [member(bad.name, size=0, outcome=Outcome.SET_ASIDE, reason=bad.reason) for bad in unpacked.bad]
    storage.sync(entry.path for entry in unpacked.files)
    for entry in unpacked.files:
        sha256 = storage.file_sha256(entry.path)
        members.append(member(entry.name, sha256=sha256, size=entry.path.stat().st_size))
        entry.path.replace(upload.folder / sha256)
    storage.sync([upload.folder])
    return members
