"""Patients and finished registrations made from given arrays, so that page tests need no engine."""

from uuid import uuid4

import numpy as np

from isowarp.geometry import Grid, Image
from isowarp.geometry.rasterising import volume_cc
from isowarp.measurement import Measurement
from isowarp_platform import viewing
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.patients.models import Patient, Series, Study, Volume
from isowarp_platform.radiotherapy.models import RtKind
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import request_registration
from isowarp_platform.results.services import publish_result

BLANK = Image(np.zeros((2, 3, 4)), Grid((2, 3, 4)), "CT")
MEASUREMENTS = (
    Measurement("folding", "Folded voxels", "measured", 0.00042, "%"),
    Measurement("ssim", "Mean SSIM", "not_applicable", note="The contrasts differ."),
    Measurement("nmi", "Mutual information", "failed", note="The overlap is too small."),
)


def add_patient(site, name="Phantom^Box", dicom_id="BOX-1"):
    search_text = f"{name} {dicom_id}".casefold()
    return Patient.objects.create(department=site.department, name=name, dicom_id=dicom_id, search_text=search_text)


def add_volume(patient, image=BLANK, description="Scan"):
    study, _ = Study.objects.get_or_create(patient=patient, uid="1.2.3", defaults={"description": description})
    series = Series.objects.create(
        study=study, uid=f"2.25.{uuid4().int}", modality=image.modality, description=description, is_image=True
    )
    volume = Volume.objects.create(
        series=series,
        patient=patient,
        slices=[],
        modality=image.modality,
        shape=image.grid.shape,
        spacing_mm=image.grid.spacing,
    )
    viewing.write_volume(volume.viewer_folder, image)
    return volume


def add_structures(volume, structures):
    uploaded = _add_rt_object(volume, RtKind.STRUCTURES)
    for position, one in enumerate(structures):
        uploaded.structures.create(position=position, number=position, name=one.name, volume_cc=volume_cc(one))
    viewing.write_contours(uploaded.viewer_folder, structures)
    return uploaded


def add_dose(volume, dose):
    viewing.write_dose(_add_rt_object(volume, RtKind.DOSE).viewer_folder, dose)


def _add_rt_object(volume, kind):
    instance = volume.series.instances.create(uid=f"2.25.{uuid4().int}", size=0, header={})
    return volume.rt_objects.create(
        instance=instance, series=volume.series, patient=volume.patient, kind=kind, label=kind.label
    )


def add_queued(site, patient, fixed=BLANK, moving=BLANK, description="Scan"):
    fixed, moving = (add_volume(patient, image, description) for image in (fixed, moving))
    return request_registration(user=site.uploader, fixed=fixed, moving=moving)


def finish(
    registration, *, fixed=BLANK, before=BLANK, warped=BLANK, heat_maps=(), transform=None, status="succeeded", **stored
):
    """`stored` is for `publish_result`."""
    attempt = claim(registration.job_id)
    folder = attempt.scratch / "result"
    images = {"fixed": fixed, "before": before, "warped": warped}
    viewing.write_registration(folder / "viewer", **images, heat_maps=heat_maps, transform=transform)
    (folder / "result.json").write_text("{}")
    details = {"choices": {"similarity": "mutual_information", "spacing_mm": [8.0, 4.0]}}
    publish_result(
        attempt=attempt,
        folder=folder,
        status=status,
        input_hashes={},
        settings=registration.method,
        device="cpu",
        **{"measurements": MEASUREMENTS, "details": details} | stored,
    )
    return Registration.objects.get(id=registration.id)
