"""Requests to train an X-ray model, and the way back from one to its X-rays."""

from collections.abc import Sequence
from pathlib import Path

from isowarp.errors import InputError
from isowarp.settings.xray import XrayTraining
from isowarp_platform import storage
from isowarp_platform.accounts.models import User
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.services import Samples, request_training
from isowarp_platform.xrays.models import XRay
from isowarp_platform.xrays.services import check_ct


def request_xray_training(
    *,
    user: User | None,
    name: str,
    settings: XrayTraining,
    training: Samples,
    validation: Samples = (),
    xrays: Sequence[XRay] = (),
) -> ModelVersion:
    """Each sample is one CT. The X-rays may be of any of the department's patients but those kept for validation."""
    xrays = list(dict.fromkeys(xrays))
    settings.check_data(len(training), len(validation), len(xrays))
    for (ct,) in (*training, *validation):
        check_ct(ct)
    if any(xray.is_drr for xray in xrays):
        raise InputError("One of the X-rays is a DRR from a planning system, and the model must adapt to real ones.")
    others = [(xray.series.study.patient, xray.sha256) for xray in xrays]
    return request_training(
        user=user, name=name, settings=settings, training=training, validation=validation, others=others
    )


def xray_paths(model: ModelVersion) -> list[Path]:
    hashes = model.data_sha256.get("other", ())
    return [storage.intact(storage.original_path(model.department_id, sha256), sha256) for sha256 in hashes]
