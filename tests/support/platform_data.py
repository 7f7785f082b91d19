"""Small DICOM series, and results made without the engine, for the platform's tests."""

import numpy as np
import pydicom

from isowarp.geometry import Grid, Image, Provenance
from isowarp.io.dicom import new_uid, write_series
from isowarp.measurement import Measurement
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.patients.models import Volume
from isowarp_platform.registrations.services import request_registration
from isowarp_platform.results.services import publish_result

PATIENT_ID, PATIENT_NAME = "PH-4711", "Phantom^Ångström"


def noise_image(slices=6):
    voxels = np.random.default_rng(0).integers(-1000, 1000, (slices, 8, 8))
    return Image(voxels, Grid(voxels.shape, (3, 1, 1)), "CT")


def write_scan(folder, image=None, *, patient_id=PATIENT_ID, name=PATIENT_NAME, study_uid=None, **details):
    """The files of one new series, in slice order."""
    folder.mkdir(parents=True, exist_ok=True)
    source = Provenance(patient_id, name, study_uid or new_uid(), "", **details)
    return write_series(image or noise_image(), folder, source)


def edited(path, **values):
    """A copy of a DICOM file with other values."""
    dataset = pydicom.dcmread(path)
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    copy = path.with_name(f"{new_uid()}.dcm")
    dataset.save_as(copy)
    return copy


def volumes_of(upload):
    return list(Volume.objects.filter(series__changed_by=upload).order_by("created_at"))


def queued_registration(site, folder):
    fixed, moving = volumes_of(site.upload(*write_scan(folder), *write_scan(folder)))
    return request_registration(user=site.uploader, fixed=fixed, moving=moving)


def publish(attempt, status="succeeded", value=0.9, reg=None, input_hash="a" * 64, **signed):
    folder = attempt.scratch / "result"
    folder.mkdir(parents=True)
    (folder / "field.nii.gz").write_bytes(b"field")
    if reg:
        reg.rename(folder / "registration.dcm")
    return publish_result(
        attempt=attempt,
        folder=folder,
        status=status,
        input_hashes={"fixed": input_hash},
        settings={"name": "deformable"},
        device="cpu",
        measurements=[Measurement("ssim", "SSIM", "measured", value)],
        details={},
        **signed,
    )


def stored_result(site, folder, **options):
    return publish(claim(queued_registration(site, folder).job_id), **options)
