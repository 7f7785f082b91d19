import numpy as np
import pydicom
import pytest

from isowarp.errors import InputError
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.patients.models import Conflict, Instance, Patient, Volume
from isowarp_platform.patients.selectors import upload_report
from isowarp_platform.patients.services import resolve_conflict
from isowarp_platform.patients.volumes import load_image, load_pair
from isowarp_platform.registrations.services import request_registration
from isowarp_platform.results.exporting import check_sendable
from isowarp_platform.results.services import download_name
from isowarp_platform.reviews.services import decide
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import edited, noise_image, publish, volumes_of, write_scan


def resolve(site, resolution):
    conflict = resolve_conflict(user=site.uploader, conflict=Conflict.objects.get(resolution=""), resolution=resolution)
    run_queued_jobs()
    return upload_report(site.uploader, conflict.upload)


def volumes_per_patient():
    return [patient.volumes.filter(state="ready").count() for patient in Patient.objects.order_by("created_at")]


@pytest.fixture
def two_names(site, tmp_path):
    site.upload(*write_scan(tmp_path))
    return site.upload(*write_scan(tmp_path, name="Phantom^Renamed"), *write_scan(tmp_path, name="Phantom^Renamed"))


@pytest.mark.parametrize(
    ("resolution", "volumes"), [("same_patient", [3]), ("other_patient", [1, 2]), ("discard", [1])]
)
def test_one_id_with_two_names_waits_for_a_person(site, two_names, resolution, volumes):
    report = upload_report(site.uploader, two_names)
    assert (report.in_conflict, volumes_per_patient()) == (12, [1])
    assert "the name Phantom, Renamed" in report.conflicts[0].message
    assert resolve(site, resolution).in_conflict == 0
    assert volumes_per_patient() == volumes


def test_a_confirmed_name_is_remembered_and_the_library_accepts_the_pair(site, two_names, tmp_path):
    resolve(site, "same_patient")
    assert not site.upload(*write_scan(tmp_path, name="PHANTOM^RENAMED^^")).conflicts.exists()
    fixed, moving = load_pair(Volume.objects.first(), Volume.objects.last())
    assert fixed.provenance.same_patient(moving.provenance)


def test_files_that_fit_two_patients_are_a_conflict(site, two_names, tmp_path):
    resolve(site, "other_patient")
    assert "another patient" in site.upload(*write_scan(tmp_path, name="")).conflicts.get().message


def test_one_id_with_two_birth_dates_is_a_conflict(site, tmp_path):
    for birth_date in ("", "19500101", "19610202"):
        site.upload(*write_scan(tmp_path, birth_date=birth_date))
    assert "birth date 19610202" in Conflict.objects.get().message


def test_a_conflict_takes_one_fitting_answer(site, two_names):
    conflict = Conflict.objects.get()
    with pytest.raises(InputError, match="same_patient"):
        resolve(site, "replace")
    resolve(site, "discard")
    with pytest.raises(StaleError):
        resolve_conflict(user=site.uploader, conflict=conflict, resolution="same_patient")


def test_one_uid_with_other_content_replaces_nothing_until_a_person_says_so(site, tmp_path):
    files = write_scan(tmp_path)
    (old,) = volumes_of(site.upload(*files))
    site.upload(edited(files[2], PixelData=bytes(128)))
    assert (Conflict.objects.get().kind, Volume.objects.get()) == ("other_content", old)
    assert resolve(site, "replace").taken == 1
    assert np.ptp(load_image(Volume.objects.get(state="ready")).voxels[2]) == 0
    np.testing.assert_array_equal(load_image(old).voxels, noise_image().voxels)


def test_two_versions_of_a_slice_in_one_upload_are_a_conflict(site, tmp_path):
    files = write_scan(tmp_path)
    report = upload_report(site.uploader, site.upload(*files, edited(files[2], PixelData=bytes(128))))
    assert (report.taken, report.in_conflict) == (6, 1)


def test_a_series_sent_again_under_a_corrected_id_moves_when_replaced(site, tmp_path):
    files = write_scan(tmp_path)
    site.upload(*files)
    site.upload(*(edited(file, PatientID="CORRECTED") for file in files))
    assert volumes_per_patient() == [1]
    resolve(site, "replace")
    assert (volumes_per_patient(), Instance.objects.filter(replaced=True).count()) == ([0, 1], 6)


def test_a_result_whose_images_moved_to_a_corrected_id_cannot_leave_as_accepted(site, tmp_path):
    files = write_scan(tmp_path)
    fixed, moving = volumes_of(site.upload(*files, *write_scan(tmp_path)))
    attempt = claim(request_registration(user=site.uploader, fixed=fixed, moving=moving).job_id)
    (tmp_path / "reg").write_bytes(b"object")
    source = next(
        volume for volume in (fixed, moving) if volume.series.uid == pydicom.dcmread(files[0]).SeriesInstanceUID
    )
    result = publish(attempt, reg=tmp_path / "reg", input_hash=source.sha256)
    decision = decide(user=site.reviewer, result=result, verdict="accepted")
    check_sendable(result)
    site.upload(*(edited(file, PatientID="CORRECTED") for file in files))
    resolve(site, "replace")
    with pytest.raises(InputError, match="since been replaced"):
        check_sendable(result)
    assert download_name(result, "field.nii.gz").endswith("-unaccepted-field.nii.gz")
    with pytest.raises(InputError, match="since been replaced"):
        decide(user=site.reviewer, result=result, verdict="accepted", supersedes=decision.id)


def test_missing_slices_hold_the_volume_until_a_person_accepts_the_gap(site, tmp_path):
    files = write_scan(tmp_path)
    site.upload(*files[:2], *files[3:])
    assert volumes_per_patient() == [0]
    resolve(site, "use_with_gaps")
    assert volumes_per_patient() == [1]
    assert "missing" in Volume.objects.get().notes[0]


def test_the_missing_slices_arriving_close_the_conflict(site, tmp_path):
    files = write_scan(tmp_path)
    site.upload(*files[:2], *files[3:])
    site.upload(files[2])
    assert (Conflict.objects.get().resolution, volumes_per_patient()) == ("superseded", [1])


def test_the_same_object_in_another_encoding_is_already_there(site, tmp_path):
    files = write_scan(tmp_path)
    copies = [path.with_suffix(".explicit") for path in files]
    for path, copy in zip(files, copies, strict=True):
        dataset = pydicom.dcmread(path)
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
        dataset.save_as(copy)
    reports = [upload_report(site.uploader, site.upload(*sent)) for sent in ([*files, copies[0]], copies)]
    assert [(report.taken, report.already_there, report.conflicts) for report in reports] == [(6, 1, []), (0, 6, [])]


def scan_with_one_uid(folder):
    return [edited(file, SOPInstanceUID="1.2.3") for file in write_scan(folder)]


@pytest.mark.parametrize("together", [True, False])
def test_replacing_one_of_the_slices_that_share_a_uid_keeps_the_others(site, tmp_path, together):
    files = scan_with_one_uid(tmp_path)
    changed = edited(files[2], PixelData=bytes(128))
    for sent in [[*files, changed]] if together else [files, [changed]]:
        site.upload(*sent)
    resolve(site, "replace")
    expected = noise_image().voxels.copy()
    voxels = load_image(Volume.objects.get(state="ready")).voxels
    expected[2] = voxels[2, 0, 0]
    np.testing.assert_array_equal(voxels, expected)


@pytest.mark.parametrize("first", [1, 3, 5])
def test_slices_that_share_a_uid_may_come_in_two_uploads(site, tmp_path, first):
    files = scan_with_one_uid(tmp_path)
    site.upload(*files[:first])
    assert not site.upload(*files[first:]).conflicts.exists()
    np.testing.assert_array_equal(load_image(Volume.objects.get(state="ready")).voxels, noise_image().voxels)


def test_two_series_whose_slices_all_share_a_uid_are_both_taken(site, tmp_path):
    for _ in range(2):
        site.upload(*scan_with_one_uid(tmp_path))
    assert (Conflict.objects.count(), volumes_per_patient()) == (0, [2])


def test_a_structure_set_with_the_uid_of_its_slices_is_no_conflict(site, vendor_set):
    upload = site.upload(*sorted(path for path in vendor_set("varian-cbct").rglob("*") if path.is_file()))
    assert not upload.conflicts.exists()
    assert (Instance.objects.count(), [volume.shape[0] for volume in volumes_of(upload)]) == (65, [64])
