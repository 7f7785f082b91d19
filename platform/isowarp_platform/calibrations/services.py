from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from django.db import transaction
from django.db.models import Max

from isowarp.errors import InputError
from isowarp.settings.study import StudySettings, calibration_from, check_patient_count
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.calibrations.models import Calibration, CalibrationStudy, StudyScan
from isowarp_platform.calibrations.selectors import Scan, read_report, study_file
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.jobs.services import create_job
from isowarp_platform.keeping import keep_files
from isowarp_platform.patients.models import VolumeState
from isowarp_platform.radiotherapy.checks import check_drawn_on, check_have_volume


@transaction.atomic
def request_study(
    *, user: User | None, department: Department, scans: Sequence[Scan], settings: Mapping[str, object]
) -> CalibrationStudy:
    """Queue the study on one volume of each patient, with a structure that was drawn on it or None."""
    require(user, Action.MANAGE, department.id)
    chosen = StudySettings.from_values(settings)
    _check_scans(department, scans)
    study = CalibrationStudy(
        department=department, modality=scans[0][0].modality, patient_count=len(scans), settings=asdict(chosen)
    )
    study.job = create_job(user=user, kind=JobKind.CALIBRATION, subject=study, department_id=department.id)
    study.save()
    for number, (volume, structure) in enumerate(scans, 1):
        StudyScan.objects.create(study=study, number=number, volume=volume, structure=structure)
        record(
            EventKind.CALIBRATION_REQUESTED,
            actor=user,
            department_id=department.id,
            patient_id=volume.patient_id,
            subject=study,
            volume=str(volume.id),
        )
    return study


def _check_scans(department: Department, scans: Sequence[Scan]) -> None:
    check_patient_count(len(scans))
    if len({volume.patient_id for volume, _ in scans}) < len(scans):
        raise InputError("A patient may take part in a study with only one volume.")
    if len(modalities := sorted({volume.modality for volume, _ in scans})) > 1:
        raise InputError(f"A study is of one modality, and these volumes are {' and '.join(modalities)}.")
    for number, (volume, structure) in enumerate(scans, 1):
        if volume.patient.department_id != department.id:
            raise InputError(f"Scan {number} belongs to another department.")
        if volume.state != VolumeState.READY:
            raise InputError(f"Scan {number} cannot be used: it is {volume.get_state_display().lower()}.")
        if structure:
            check_drawn_on([structure], volume, "chosen")
            check_have_volume([structure])


def publish_study(*, attempt: Attempt, study: CalibrationStudy, folder: Path) -> None:
    with attempt.publishing(last=True):
        keep_files(study, folder)


def download(*, user: User, study: CalibrationStudy, name: str) -> Path:
    require(user, Action.DOWNLOAD, study.department_id)
    path = study_file(study, name)
    record(EventKind.DOWNLOADED, actor=user, department_id=study.department_id, subject=study, file=name)
    return path


@transaction.atomic
def choose_operating_point(
    *, user: User | None, study: CalibrationStudy, cases: str, criterion: str, sensitivity_percent: int
) -> Calibration:
    """Make one of the study's points the department's next version, and activate it."""
    require(user, Action.MANAGE, study.department_id)
    if not study.file_hashes:
        raise StaleError("The study has no results yet.")
    point = calibration_from(read_report(study), criterion, sensitivity_percent, cases).operating_point
    study.department.lock()
    latest = Calibration.objects.filter(department=study.department).aggregate(latest=Max("version", default=0))
    calibration = Calibration.objects.create(
        department=study.department,
        study=study,
        modality=study.modality,
        version=latest["latest"] + 1,
        cases=cases,
        operating_point=asdict(point),
        created_by=user,
    )
    activate(user=user, calibration=calibration)
    return calibration


@transaction.atomic
def activate(*, user: User | None, calibration: Calibration) -> None:
    """It takes the place of its modality's active one. Results that exist keep the version that judged them."""
    require(user, Action.MANAGE, calibration.department_id)
    calibration.department.lock()
    calibration.lock()
    if calibration.is_active:
        raise StaleError("The calibration is active already.")
    rivals = Calibration.objects.filter(department=calibration.department, modality=calibration.modality)
    for rival in rivals.filter(is_active=True):
        _switch(user, rival, on=False)
    _switch(user, calibration, on=True)


@transaction.atomic
def deactivate(*, user: User | None, calibration: Calibration) -> None:
    require(user, Action.MANAGE, calibration.department_id)
    calibration.department.lock()
    calibration.lock()
    if not calibration.is_active:
        raise StaleError("The calibration is not active.")
    _switch(user, calibration, on=False)


def _switch(user: User | None, calibration: Calibration, *, on: bool) -> None:
    calibration.is_active = on
    calibration.save(update_fields=["is_active"])
    record(
        EventKind.CALIBRATION_ACTIVATED if on else EventKind.CALIBRATION_DEACTIVATED,
        actor=user,
        department_id=calibration.department_id,
        subject=calibration,
        version=calibration.version,
        sha256=calibration.sha256,
    )
