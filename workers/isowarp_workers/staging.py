"""The staging task. Each step commits what it has done, so another attempt carries on where this one stopped."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TypeVar
from uuid import UUID

from isowarp.errors import InputError
from isowarp.io.archives import is_zip
from isowarp_platform import faults
from isowarp_platform.jobs.attempts import Attempt, AttemptOverError
from isowarp_platform.patients import filing, unpacking, volumes
from isowarp_platform.patients.models import Upload
from isowarp_platform.radiotherapy import linking, reading
from isowarp_platform.registrations.importing import import_regs

Item = TypeVar("Item")
REPORT_EVERY_S = 0.25


def stage_upload(attempt: Attempt) -> None:
    upload = Upload.objects.select_related("department").get(id=attempt.job.subject_id)
    received = unpacking.waiting_files(upload).filter(conflict=None)
    zips = [file for file in received if is_zip(upload.folder / file.sha256)]
    for archive in _reported(attempt, zips, 0.0, 0.15, "Unpacking"):
        unpacking.unpack(attempt, upload, archive)
    for batch in _reported(attempt, _read_headers(attempt, upload), 0.4, 0.55, "Archiving"):
        filing.file_batch(attempt, upload, batch)
    shutil.rmtree(upload.folder, ignore_errors=True)
    errors: dict[UUID, Exception] = {}
    _make_volumes(attempt, upload, errors)
    _interpret_rt_objects(attempt, upload, errors)
    if errors:
        raise next(iter(errors.values()))
    attempt.succeed()


def _read_headers(attempt: Attempt, upload: Upload) -> list[list[filing.Arrival]]:
    batches, unusable = defaultdict(list), defaultdict(list)
    for file in _reported(attempt, list(unpacking.waiting_files(upload)), 0.15, 0.4, "Reading the files"):
        try:
            arrival = filing.Arrival(file, unpacking.usable_header(upload, file))
            batches[arrival.batch].append(arrival)
        except InputError as error:
            unusable[str(error)].append(file)
    unpacking.set_aside(attempt, unusable)
    return list(batches.values())


def _make_volumes(attempt: Attempt, upload: Upload, errors: dict[UUID, Exception]) -> None:
    while ungrouped := list(volumes.ungrouped_series(upload).exclude(id__in=errors)):
        for series in _reported(attempt, ungrouped, 0.55, 0.85, "Preparing the images"):
            with _put_off(errors, series.id), suppress(volumes.SeriesChangedError):
                volumes.regroup(attempt, upload, series)


def _interpret_rt_objects(attempt: Attempt, upload: Upload, errors: dict[UUID, Exception]) -> None:
    unread = list(reading.unread_instances(upload))
    for instance in _reported(attempt, unread, 0.85, 0.95, "Reading structures, doses and plans"):
        with _put_off(errors, instance.id):
            reading.interpret(attempt, upload, instance)
    for patient in _reported(attempt, list(reading.touched_patients(upload)), 0.95, 1.0, "Linking them to the images"):
        with _put_off(errors, patient.id), attempt.publishing():
            upload.department.lock()
            linking.link(patient)
            import_regs(attempt.job.requested_by, patient)
        for structure_set in linking.undrawn_sets(patient):
            with _put_off(errors, structure_set.id):
                linking.draw(attempt, structure_set)


@contextmanager
def _put_off(errors: dict[UUID, Exception], key: UUID) -> Iterator[None]:
    """An unexpected error in one series or object fails the job, but only after the others have been staged."""
    try:
        yield
    except AttemptOverError:
        raise
    except Exception as error:
        if faults.explanation(error):  # the others would fare no better
            raise
        errors[key] = error


def _reported(attempt: Attempt, items: Sequence[Item], start: float, end: float, message: str) -> Iterator[Item]:
    due = 0.0
    for index, item in enumerate(items):
        if monotonic() >= due:
            attempt.report(start + (end - start) * index / len(items), message)
            due = monotonic() + REPORT_EVERY_S
        yield item
