"""Erased atlases and unused zips leave no files, whatever crashes or is still running."""

import os
import zipfile
from datetime import timedelta
from io import BytesIO
from uuid import uuid4

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from isowarp_platform import storage
from isowarp_platform.accounts import purging
from isowarp_platform.accounts.erasing import erase_patient
from isowarp_platform.atlases import services, versions
from isowarp_platform.atlases.models import Atlas
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.models import Job
from isowarp_platform.jobs.services import cancel_job, retry_job
from isowarp_workers.running import run_job
from tests.support.atlas_libraries import new_library
from tests.support.jobs import tend
from tests.support.platform_motion import stage_small_cine


def two_atlases(site):
    atlases = [Atlas(structure_names=["Gland"], sha256=sha256) for sha256 in "ab"]
    versions.add_atlases(None, new_library(site), atlases)
    return atlases


def write(*folders):
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "field").touch()


def test_an_atlas_is_erased_despite_a_crash_and_a_job_that_writes_it_back(committed_site, monkeypatch):
    gone, other = two_atlases(committed_site)
    folders = [gone.folder, other.registrations_folder(gone.id)]
    write(*folders)
    with monkeypatch.context() as crash:
        crash.setattr("django.db.transaction.on_commit", lambda *_, **__: None)
        services.erase_atlas(user=committed_site.admin, atlas=gone)
    purging.finish_erasures()
    assert not any(folder.exists() for folder in folders)
    write(*folders)
    monkeypatch.setattr(purging, "SETTLING", timedelta(0))
    purging.finish_erasures()
    assert [folder for folder in (*folders, other.folder) if folder.exists()] == [other.folder]


def test_registrations_that_are_first_written_after_their_patients_erasure_go(committed_site, monkeypatch):
    (atlas, other), patient = two_atlases(committed_site), stage_small_cine(committed_site)[0].patient
    erase_patient(user=committed_site.admin, patient=patient, ground="requested")
    write(atlas.registrations_folder(patient.id), kept := atlas.registrations_folder(other.id))
    monkeypatch.setattr(purging, "SETTLING", timedelta(0))
    purging.finish_erasures()
    assert list(kept.parent.iterdir()) == [kept]


@pytest.fixture
def archive():
    with zipfile.ZipFile(packed := BytesIO(), "w") as file:
        file.writestr("images/case1.nii", "scan")
    return lambda: SimpleUploadedFile("atlases.zip", packed.getvalue())


def test_a_zip_stays_only_while_its_import_may_be_retried(site, archive):
    library, long_ago = new_library(site), timezone.now() - timedelta(days=8)
    waiting, recent, old, done = (
        services.request_import(user=None, library=library, archive=archive()) for _ in "1234"
    )
    for request in (recent, old):
        cancel_job(user=site.uploader, job=request.job)
    Job.objects.filter(id=old.job_id).update(finished_at=long_ago)
    claim(done.job_id).succeed()
    write(arriving := storage.folder("atlas-imports", uuid4()), broken_off := storage.folder("atlas-imports", uuid4()))
    for folder in (broken_off, waiting.folder):
        os.utime(folder, (long_ago.timestamp(),) * 2)
    tend()
    assert set(storage.folder("atlas-imports").iterdir()) == {waiting.folder, recent.folder, arriving}
    retry_job(user=site.uploader, job=old.job)
    run_job(old.job_id)
    assert "7 days" in Job.objects.get(id=old.job_id).message
