import zipfile

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from isowarp.io import dicom
from isowarp.io.dicom import new_uid
from isowarp_platform import storage, viewing
from isowarp_platform.jobs.services import retry_job
from isowarp_platform.patients.models import Instance, Patient, Series, Volume
from isowarp_platform.patients.selectors import list_patients, upload_report
from isowarp_platform.patients.volumes import load_image
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import edited, noise_image, volumes_of, write_scan


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, file in files.items():
            archive.writestr(name, file.read_bytes())
    return path


def test_a_series_is_archived_unchanged_and_becomes_a_viewable_volume(site, tmp_path):
    files = write_scan(tmp_path)
    upload = site.upload(*reversed(files))
    (volume,) = volumes_of(upload)
    archived = [storage.original_path(site.department.id, sha256).read_bytes() for sha256 in volume.files]
    assert archived == [file.read_bytes() for file in files]
    np.testing.assert_array_equal(load_image(volume).voxels, noise_image().voxels)
    assert viewing.read_manifest(volume.viewer_folder)["shape"] == volume.shape == [6, 8, 8]
    assert not upload.folder.exists()
    assert list(list_patients(site.reviewer, search="ångström, PHANTOM 4711")) == [volume.patient]


def test_good_files_are_kept_beside_bad_ones_and_each_bad_one_has_its_reason(site, tmp_path):
    files = write_scan(tmp_path)
    (tmp_path / "notes.txt").write_text("Not an image")
    (tmp_path / "cut.dcm").write_bytes(files[0].read_bytes()[:-20])
    archive = zipped(tmp_path / "scan.zip", {"../out.dcm": files[0]} | {file.name: file for file in files})
    (tmp_path / "cut.zip").write_bytes(archive.read_bytes()[:300])
    upload = site.upload(archive, files[0], *(tmp_path / name for name in ("notes.txt", "cut.dcm", "cut.zip")))
    report = upload_report(site.uploader, upload)
    reasons = {file.name: file.reason for file in report.set_aside}
    causes = {"notes.txt": "not DICOM", "cut.dcm": "truncated", "cut.zip": "damaged", "scan.zip/../out.dcm": "outside"}
    assert {name: causes[name] in reason for name, reason in reasons.items()} == dict.fromkeys(causes, True)
    assert (report.taken, report.already_there, report.waiting, Volume.objects.get().shape[0]) == (6, 1, 0, 6)


def test_a_nul_inside_text_does_not_stop_a_series(site, tmp_path):
    site.upload(*(edited(file, SeriesDescription="Thorax\0left over") for file in write_scan(tmp_path)))
    assert Volume.objects.get().label.isprintable()


def test_a_series_that_is_no_volume_says_so(site, tmp_path):
    files = [edited(file, ImagePositionPatient=[0, 0, 0]) for file in write_scan(tmp_path)]
    report = upload_report(site.uploader, site.upload(*files))
    assert (report.taken, report.set_aside.count(), Volume.objects.count()) == (0, 6, 0)
    assert "no volume" in report.series[0].notes[0]


def test_a_repeated_upload_is_already_there_but_only_in_its_own_department(site, tmp_path):
    files = write_scan(tmp_path)
    site.upload(*files)
    again = upload_report(site.uploader, site.upload(*files))
    assert (again.taken, again.already_there, Volume.objects.count()) == (0, 6, 1)
    assert upload_report(site.outsider, site.upload(*files, user=site.outsider)).taken == 6
    assert Patient.objects.count() == 2


def test_without_an_id_only_a_shared_study_joins_series(site, tmp_path):
    shared = new_uid()
    for study_uid in (shared, shared, new_uid()):
        site.upload(*write_scan(tmp_path, patient_id="", study_uid=study_uid))
    assert sorted(patient.volumes.count() for patient in Patient.objects.all()) == [1, 2]


def test_more_slices_make_a_new_volume_and_the_old_one_keeps_its_files(site, tmp_path):
    files = write_scan(tmp_path)
    site.upload(*files[:4])
    old, new = volumes_of(site.upload(*files[4:]))
    assert (old.state, new.state) == ("superseded", "ready")
    np.testing.assert_array_equal(load_image(old).voxels, noise_image().voxels[:4])
    np.testing.assert_array_equal(load_image(new).voxels, noise_image().voxels)


def test_phases_in_one_series_become_volumes_that_each_load_alone(site, tmp_path):
    first = [edited(file, AcquisitionNumber=1) for file in write_scan(tmp_path)]
    later = {"AcquisitionNumber": 2, "RescaleIntercept": 5000}
    second = [edited(file, SOPInstanceUID=new_uid(), InstanceNumber=7 + n, **later) for n, file in enumerate(first)]
    volumes = volumes_of(site.upload(*first, *second))
    assert len({volume.label for volume in volumes}) == 2
    assert [load_image(volume).voxels.mean() > 2000 for volume in volumes] == [False, True]


def test_a_failed_staging_carries_on_when_retried(site, tmp_path, monkeypatch):
    def full_disk(folder, image):
        raise OSError(28, "No space left on device")

    archive = zipped(tmp_path / "scan.zip", {file.name: file for file in write_scan(tmp_path)})
    with monkeypatch.context() as patch:
        patch.setattr(viewing, "write_volume", full_disk)
        upload = site.upload(archive)
    assert "is full" in upload.job.message
    retry_job(user=site.uploader, job=upload.job)
    run_queued_jobs()
    assert (upload_report(site.uploader, upload).taken, Instance.objects.count(), Volume.objects.count()) == (6, 6, 1)


def test_an_unexpected_error_in_one_series_spares_the_others(site, tmp_path, monkeypatch):
    load_volume = dicom.load_volume
    monkeypatch.setattr(dicom, "load_volume", lambda found: load_volume(found) if len(found.slices) == 6 else 1 / 0)
    upload = site.upload(*write_scan(tmp_path, noise_image(4)), *write_scan(tmp_path))
    assert (upload.job.state, Volume.objects.get().shape[0]) == ("failed", 6)


def test_queries_do_not_grow_with_the_number_of_slices(site, tmp_path):
    site.upload(*write_scan(tmp_path, noise_image(80)), stage=False)
    with CaptureQueriesContext(connection) as queries:
        run_queued_jobs()
    assert len([query for query in queries if "jobs_job" not in query["sql"]]) < 60
    assert Volume.objects.get().shape[0] == 80


@pytest.mark.parametrize(
    ("name", "modalities"), [("aria-rigid-reg", {"REG", "RTSTRUCT"}), ("oncentra-phantom", {"RTDOSE", "RTPLAN"})]
)
def test_a_vendors_other_objects_are_archived_as_series(site, vendor_set, name, modalities):
    assert site.upload(vendor_set(name)).job.state == "succeeded"
    assert modalities <= set(Series.objects.filter(is_image=False, volumes=None).values_list("modality", flat=True))
