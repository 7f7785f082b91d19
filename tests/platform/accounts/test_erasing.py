import shutil
import zipfile
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.http import Http404
from django.utils import timezone

from isowarp.errors import InputError
from isowarp_platform import integrity, storage
from isowarp_platform.accounts import erasing, purging
from isowarp_platform.accounts.models import Erasure
from isowarp_platform.audit.models import Event
from isowarp_platform.jobs.attempts import AttemptOverError, claim
from isowarp_platform.jobs.services import cancel_job
from isowarp_platform.patients.models import Patient, Upload, UploadFile
from isowarp_platform.patients.services import resolve_conflict
from isowarp_platform.registrations.services import request_registration
from isowarp_platform.reviews.services import add_comment, decide
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import edited, publish, queued_registration, volumes_of, write_scan
from tests.support.remains import files_holding
from tests.support.reviewable import add_patient

GONE = {"patient_id": "GONE-9031", "name": "Vanishing^Phantom"}
WORDS = ("GONE-9031", "Vanishing")


def erase(site, dicom_id="GONE-9031", **lookups):
    patient = Patient.objects.get(department=site.department, dicom_id=dicom_id, **lookups)
    erasing.erase_patient(user=site.admin, patient=patient, ground="requested")


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, f"{file.parent.name}/{file.name}")
    return path


def remains(*words):
    """The test database lies outside the test's data folder."""
    found = files_holding(storage.folder(), *words)
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        found += [path for path in files_holding(database.parent, *words) if path.startswith(str(database))]
    return found


def problems():
    return list(integrity.Check().problems())


def let_it_settle():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(purging, "SETTLING", timedelta(0))
        purging.finish_erasures()


def test_no_byte_of_the_name_or_id_remains_and_the_others_are_whole(committed_site, tmp_path):
    site = committed_site
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA secure_delete = OFF")  # Some builds wipe deleted rows by themselves.
    theirs = [*write_scan(tmp_path / "Vanishing 1", **GONE), *write_scan(tmp_path / "Vanishing 2", **GONE)]
    (letter := tmp_path / "letter about GONE-9031.txt").write_text("Not DICOM")
    shared = site.upload(zipped(tmp_path / "Vanishing.zip", [*theirs, *write_scan(tmp_path / "other")]), letter)
    site.upload(letter)
    again = site.upload(*theirs)
    fixed, moving = (volume for volume in volumes_of(shared) if volume.patient.dicom_id == "GONE-9031")
    result = publish(claim(request_registration(user=site.uploader, fixed=fixed, moving=moving).job_id))
    decide(user=site.reviewer, result=result, verdict="accepted", comment="Vanishing is fine.")
    add_comment(user=site.reviewer, result=result, text="GONE-9031 moved.")
    clash = site.upload(edited(theirs[0], ImageComments="other content")).conflicts.get()
    resolve_conflict(user=site.admin, conflict=clash, resolution="discard")
    loose, packed = (write_scan(tmp_path / name, **GONE) for name in "ab")
    unstaged = site.upload(*loose, zipped(tmp_path / "b.zip", packed), *write_scan(tmp_path / "c"), stage=False)
    cancel_job(user=site.admin, job=unstaged.job)
    assert len(remains(*WORDS)) > len(theirs)

    erase(site)

    assert remains(*WORDS) == []
    assert problems() == []
    kept = Patient.objects.get()
    assert {path.name for path in storage.folder("volumes").iterdir()} == {str(kept.volumes.get().id)}
    assert not result.folder.exists()
    assert not Upload.objects.filter(id__in=[again.id, clash.upload_id]).exists()
    assert len(list(unstaged.folder.iterdir())) == unstaged.files.filter(outcome="waiting").count() == 6
    assert Event.objects.get(kind="patient_erased").details["files"] == len(theirs)


def test_files_that_another_department_or_patient_holds_stay(committed_site, tmp_path):
    site, files = committed_site, write_scan(tmp_path, **GONE)
    site.upload(*files)
    site.upload(*files, user=site.outsider)
    namesake = site.upload(*write_scan(tmp_path / "b", patient_id="GONE-9031", name="Other^Person"))
    with pytest.raises(InputError, match="open upload conflict"):
        erase(site)
    resolve_conflict(user=site.admin, conflict=namesake.conflicts.get(), resolution="other_patient")
    with pytest.raises(InputError, match="being staged"):
        erase(site)
    run_queued_jobs()
    erase(site, name="Vanishing^Phantom")
    assert (Patient.objects.count(), namesake.files.count(), problems()) == (2, 6, [])
    assert len(files_holding(storage.folder("archive", site.other_department.id), "Vanishing")) == len(files)
    assert not files_holding(storage.folder("archive", site.department.id), "Vanishing")


def test_a_namesakes_name_leaves_the_conflict_that_stays(committed_site, tmp_path):
    site = committed_site
    site.upload(*write_scan(tmp_path, patient_id="GONE-9031", name="Other^Person"))
    conflict = site.upload(*write_scan(tmp_path / "b", **GONE)).conflicts.get()
    resolve_conflict(user=site.admin, conflict=conflict, resolution="other_patient")
    run_queued_jobs()
    erase(site, name="Vanishing^Phantom")
    assert (remains("Vanishing"), problems()) == ([], [])


def test_a_crash_half_way_is_finished_later_and_spares_files_that_came_again(committed_site, tmp_path, monkeypatch):
    site, first, second = committed_site, write_scan(tmp_path / "a", **GONE), write_scan(tmp_path / "b", **GONE)
    site.upload(*first, *second)
    with monkeypatch.context() as patch:
        patch.setattr(purging, "finish_erasures", lambda: None)
        erase(site)
    assert "was interrupted" in problems()[0]
    site.upload(*first)
    purging.finish_erasures()
    assert (len(files_holding(storage.folder("archive"), *WORDS)), problems()) == (len(first), [])
    let_it_settle()
    assert (Erasure.objects.count(), problems()) == (0, [])


def test_a_running_job_publishes_nothing_and_what_workers_left_goes(committed_site, tmp_path):
    site, registration = committed_site, queued_registration(committed_site, tmp_path)
    attempt, other = claim(registration.job_id), volumes_of(site.upload(*write_scan(tmp_path, **GONE)))[0]
    orphan = shutil.copytree(registration.fixed.viewer_folder, storage.folder("results", registration.id))
    erase(site, registration.patient.dicom_id)
    with pytest.raises(AttemptOverError):
        attempt.report(0.5, "Registering")
    with pytest.raises(AttemptOverError), attempt.publishing():
        pass
    registration.fixed.viewer_folder.mkdir()
    let_it_settle()
    assert not orphan.exists()
    assert [*storage.folder("results").iterdir(), *storage.folder("volumes").iterdir()] == [other.viewer_folder]


def test_other_apps_hear_first_can_refuse_and_name_further_files(committed_site, tmp_path):
    site, extra = committed_site, storage.folder("cache", "theirs")
    site.upload(*write_scan(tmp_path, **GONE))
    extra.mkdir(parents=True)

    def receiver(patient, **_):
        if not patient.sex:
            raise InputError("Not now.")
        return [extra] if patient.volumes.exists() else None

    erasing.patient_erasing.connect(receiver)
    try:
        with pytest.raises(InputError, match="Not now"):
            erase(site)
        assert (UploadFile.objects.filter(name__endswith=".dcm").count(), problems()) == (6, [])
        Patient.objects.update(sex="O")
        erase(site)
    finally:
        erasing.patient_erasing.disconnect(receiver)
    assert not extra.exists()


def test_only_an_admin_of_the_department_erases_and_only_after_the_retention_period(site, monkeypatch):
    patient = add_patient(site)
    for user, refusal in ((site.reviewer, PermissionDenied), (site.outsider, Http404)):
        with pytest.raises(refusal):
            erasing.erase_patient(user=user, patient=patient, ground="requested")
    site.department.retention_years = 3
    site.department.save()
    Patient.objects.update(created_at=datetime(2010, 1, 1, 12, tzinfo=UTC))
    patient.studies.create(uid="1", created_at=datetime(2020, 2, 29, 12, tzinfo=UTC))
    today = timezone.localdate
    monkeypatch.setattr(timezone, "localdate", lambda at=None: today(at) if at else day)
    day = date(2023, 3, 1)
    with pytest.raises(InputError, match="until 1 March 2023"):
        erase(site, patient.dicom_id)
    day = date(2023, 3, 2)
    erase(site, patient.dicom_id)
    assert not Patient.objects.exists()
