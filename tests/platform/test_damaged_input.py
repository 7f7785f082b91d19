"""Damaged files and bodies through the platform: each is taken or refused, and what was taken can be shown."""

import errno
import zipfile
from unittest.mock import patch

import numpy as np
import pytest
from django.db import transaction
from hypothesis import given
from hypothesis import strategies as st

from isowarp.geometry import Grid
from isowarp_platform.jobs.services import retry_job
from isowarp_platform.motion.streams import open_stream
from isowarp_platform.patients.models import Outcome, Patient
from tests.support.awkward import trying
from tests.support.damage import in_bytes, in_dicom, in_text
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import volumes_of, write_scan
from tests.support.reviewable import add_patient
from tests.support.samples import dicom_samples

CHANCE = st.randoms(use_true_random=True)


def test_staging_ends_well_whatever_is_wrong_in_each_file(site, client, tmp_path):
    (folder := tmp_path / "case").mkdir()
    paths = [sample.path for name, sample in dicom_samples(folder).items() if name != "zip"]
    wholes, faults = {path: path.read_bytes() for path in paths}, []
    (folder / "series.zip").unlink()
    client.force_login(site.uploader)

    @trying(3)
    @given(CHANCE)
    def stage(chance):
        for path, whole in wholes.items():
            path.write_bytes(in_dicom(whole, chance))
        with transaction.atomic():
            upload = site.upload(folder)
            faults.extend([upload.job.message] * (upload.job.state != "succeeded"))
            pages = [f"/uploads/{upload.id}/", f"/api/uploads/{upload.id}/report"]
            for patient in Patient.objects.all():
                pages += [f"/patients/{patient.id}/", f"/api/patients/{patient.id}/rt-objects"]
            faults.extend(page for page in pages if client.get(page).status_code != 200)
            transaction.set_rollback(True)

    stage()
    assert faults == []


@pytest.mark.parametrize(
    ("step", "number"),
    [
        ("archives.shutil.copyfileobj", errno.ENOSPC),
        ("dicom.files.read_partial", errno.EIO),
        ("dicom.pixels.iter_pixels", errno.ESTALE),
    ],
)
def test_a_fault_of_the_machine_sets_no_file_aside(site, tmp_path, step, number):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w") as archive:
        for path in write_scan(tmp_path / "scan"):
            archive.write(path, path.name)
    with patch(f"isowarp.io.{step}", side_effect=OSError(number, "A fault")):
        upload = site.upload(tmp_path / "scan.zip")
    assert (upload.job.state, upload.files.filter(outcome=Outcome.SET_ASIDE).count()) == ("failed", 0)
    retry_job(user=site.uploader, job=upload.job)
    run_queued_jobs()
    assert [volume.shape for volume in volumes_of(upload)] == [[6, 8, 8]]


def test_a_damaged_stow_request_or_live_frame_is_taken_or_refused(site, client, tmp_path):
    contents = [path.read_bytes() for path in write_scan(tmp_path / "scan")[:2]]
    stream = open_stream(user=site.uploader, patient=add_patient(site), grid=Grid((1, 16, 16)))
    frame, answers = np.ones(256, "<f4").tobytes(), {"stow": set(), "frame": set()}
    client.force_login(site.uploader)

    @trying(25)
    @given(CHANCE)
    def send(chance):
        parts = [contents[0], in_dicom(contents[1], chance)]
        body = b"".join(b"--cut\r\nContent-Type: application/dicom\r\n\r\n%b\r\n" % part for part in parts) + b"--cut--"
        body = chance.choice((in_bytes, in_text))(body, chance) if chance.random() < 0.7 else body
        studies = f"/api/departments/{site.department.id}/dicomweb/studies"
        answers["stow"].add(client.post(studies, body, "multipart/related; boundary=cut").status_code)
        frames = f"/api/streams/{stream.id}/frames?time_s=1"
        answers["frame"].add(client.post(frames, in_bytes(frame, chance), "application/octet-stream").status_code)

    send()
    assert {200, 400} <= answers["stow"] <= {200, 202, 400, 409}
    assert answers["frame"] == {200, 400}
