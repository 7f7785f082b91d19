"""Erasing a patient. The rows go in one transaction; `purging` then removes what lies outside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from django.db import models, transaction
from django.dispatch import Signal
from django.http import Http404
from django.utils import timezone

from isowarp.errors import InputError
from isowarp_platform import storage
from isowarp_platform.accounts import traces
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.accounts.purging import purge_on_commit
from isowarp_platform.accounts.reach import Reach
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.jobs.models import ACTIVE, Job, JobKind
from isowarp_platform.network.models import SentFile
from isowarp_platform.patients.models import Instance, Patient, Series, Upload
from isowarp_platform.results.models import Export, Result

patient_erasing = Signal()
"""Sent with `patient=` inside the erasure's transaction, before any row is deleted.

Afterwards every row that reaches the patient through foreign keys is deleted, whatever its `on_delete` says, except
that a `SET_NULL` key is only emptied and a `DO_NOTHING` key is left. Each deleted row's `folder` goes too. A receiver
does what its app needs beyond that, and may refuse the erasure with an `InputError`. It deletes no file itself, as the
transaction may yet fail: it returns the paths under the data folder that must go too, or None.
"""


class Ground(models.TextChoices):
    """Fixed words, because the audit trail keeps them for ever."""

    REQUESTED = "requested", "The patient asked for it"
    NO_LONGER_NEEDED = "no_longer_needed", "The data is no longer needed"
    UPLOADED_IN_ERROR = "uploaded_in_error", "The data was uploaded in error"


@dataclass(frozen=True)
class Prospect:
    """What an erasure would remove, and what it cannot."""

    series: int
    files: int
    results: int
    active_jobs: int
    downloads: int
    sent_to: list[str]
    kept_until: date | None
    """The end of the retention period, if that is still to come."""
    obstacle: str
    """Why the patient cannot be erased now, or empty."""


def prospect_of_erasing(user: User, patient: Patient) -> Prospect:
    require(user, Action.ERASE, patient.department_id)
    reach = _reach(patient)
    sent = SentFile.objects.filter(sending__result__patient=patient).order_by("endpoint")
    return Prospect(
        series=len(reach.keys[Series]),
        files=len(reach.keys[Instance]),
        results=len(reach.keys[Result]),
        active_jobs=Job.objects.filter(patient=patient, state__in=ACTIVE).count(),
        downloads=len(reach.keys[Export]),
        sent_to=list(sent.values_list("endpoint", flat=True).distinct()),
        kept_until=_kept_until(patient, reach),
        obstacle=_obstacle(patient, reach, unfiled=[]),
    )


def erase_patient(*, user: User, patient: Patient, ground: str) -> None:
    """A running job of theirs loses its row, and with it the right to publish; it stops at its next report."""
    require(user, Action.ERASE, patient.department_id)
    if ground not in Ground.values:
        raise InputError(f"The ground must be one of {', '.join(Ground.values)}.")
    unfiled = traces.unfiled_files(patient)
    with transaction.atomic():
        # A worker that publishes holds its job and then asks for the department, so the jobs come first here too.
        active = Job.objects.filter(department_id=patient.department_id, state__in=ACTIVE).order_by("id")
        list(active.select_for_update(no_key=True).values_list("id"))
        patient.department.lock()
        if not Patient.objects.select_for_update().filter(id=patient.id).exists():
            raise Http404
        if obstacle := _obstacle(patient, _reach(patient), unfiled):
            raise InputError(obstacle)
        answers: list[Any] = patient_erasing.send(Patient, patient=patient)
        left = traces.remove_traces(patient, unfiled)
        reach = _reach(patient)
        reach.add_unless_needed(Upload, left.emptied_uploads)
        reach.add_unless_needed(Job, _jobs_of(reach))
        paths = [*_folders(reach), *left.paths, *(path for _, extra in answers for path in extra or ())]
        purge_on_commit(patient.department, paths, left.originals)
        record(
            EventKind.PATIENT_ERASED,
            actor=user,
            department_id=patient.department_id,
            patient_id=patient.id,
            subject=patient,
            ground=str(ground),
            files=len(reach.keys[Instance]),
            results=len(reach.keys[Result]),
            retention_years=patient.department.retention_years,
        )
        reach.delete()


def _reach(patient: Patient) -> Reach:
    reach = Reach()
    reach.add(Patient, [patient.id])
    return reach


def _obstacle(patient: Patient, reach: Reach, unfiled: list[UUID]) -> str:
    if day := _kept_until(patient, reach):
        return f"The department's retention period keeps this patient until {day.day} {day:%B %Y}."
    if traces.open_conflicts(patient, unfiled).exists():
        return "Resolve the open upload conflict first, because its files may be another patient's."
    if Job.objects.filter(department_id=patient.department_id, kind=JobKind.STAGING, state__in=ACTIVE).exists():
        return "An upload that may hold this patient's files is being staged; try again when it has ended."
    return ""


def _kept_until(patient: Patient, reach: Reach) -> date | None:
    if not (years := patient.department.retention_years):
        return None
    last = timezone.localdate(reach.last_added())
    # Counted from the month's first day, so that 29 February needs no leap year.
    day = date(last.year + years, last.month, 1) + timedelta(days=last.day - 1)
    return day if day >= timezone.localdate() else None


def _jobs_of(reach: Reach) -> set[UUID]:
    """Jobs on several patients, or on an upload, name no patient. They go when all that they worked on has gone."""
    jobs = set(Job.objects.filter(subject_id__in=reach.keys[Upload]).values_list("id", flat=True))
    for model in reach.tables():
        if keys := [field.attname for field in model._meta.fields if field.related_model is Job]:
            jobs |= {job_id for row in reach.rows(model) for key in keys if (job_id := getattr(row, key))}
    return jobs


def _folders(reach: Reach) -> Iterator[Path]:
    for model in reach.tables():
        if names := [name for name in ("folder", "viewer_folder") if hasattr(model, name)]:
            yield from (getattr(row, name) for row in reach.rows(model) for name in names)
    yield from (storage.folder("exports", result_id) for result_id in reach.keys[Result])
    for job_id in reach.keys[Job]:
        yield from storage.folder("scratch").glob(f"{job_id}.*")
