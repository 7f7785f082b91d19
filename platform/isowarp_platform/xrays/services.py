from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
from django.db import transaction

from isowarp.errors import InputError
from isowarp.geometry import apply_matrix
from isowarp.geometry.couch import check_patient_position
from isowarp.geometry.poses import checked_rigid, from_six
from isowarp.io.cameras import cameras_from
from isowarp.settings.xray import MOST_VIEWS, Locating, XrayTraining
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.jobs.services import request_job
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.services import check_usable as check_model_usable
from isowarp_platform.patients.models import Volume
from isowarp_platform.patients.volumes import describe
from isowarp_platform.radiotherapy.checks import check_drawn_on, check_have_volume, check_usable
from isowarp_platform.radiotherapy.models import RtKind, RtObject, Structure
from isowarp_platform.registrations.services import check_ready
from isowarp_platform.results.uses import Use, check_needs
from isowarp_platform.xrays.loading import load_xrays
from isowarp_platform.xrays.models import Location, View, XRay

Rows = Sequence[Sequence[float]]

CT_MODALITIES = ("CT", "CBCT")
MOST_NUDGE_MM, MOST_NUDGE_DEGREES = 500, 180
NEARBY = {"search_mm": 8.0, "search_degrees": 5.0}
"""The search around a pose that a person has set. A wide one would find its way back to the answer that they left."""


def request_location(
    *,
    user: User | None,
    ct: Volume,
    xrays: Sequence[XRay],
    plan: RtObject | None = None,
    isocentre_mm: Sequence[float] | None = None,
    patient_position: str = "",
    stated: Sequence[str] = (),
    cameras: Sequence[Rows] | None = None,
    region: Structure | None = None,
    structures: Sequence[Structure] = (),
    settings: Mapping[str, object] | None = None,
    accuracy_mm: float | None = None,
    start: Rows | None = None,
    model: ModelVersion | None = None,
    previous: Location | None = None,
) -> Location:
    """Queue the alignment of a CT to X-rays. Their geometry is read now, so that what is missing is refused at once.

    `accuracy_mm` is also the tolerance of the proposed verdict, unless the settings give one.
    """
    patient = ct.patient
    require(user, Action.REGISTER, patient.department_id)
    check_needs(Use.POSITIONING, accuracy_mm)
    check_ct(ct)
    _check_xrays(ct, xrays)
    check_model_usable(model, XrayTraining.name, patient)
    if plan:
        check_usable(plan, RtKind.PLAN, patient)
    if patient_position:
        check_patient_position(patient_position)
    check_drawn_on([*structures, *filter(None, [region])], ct, "CT")
    check_have_volume(filter(None, [region]))
    if cameras is not None and len(cameras_from(cameras)) != len(xrays):
        raise InputError("Give one camera for each X-ray, or none.")
    needed = {} if accuracy_mm is None else {"tolerance_mm": accuracy_mm}
    location = Location(
        patient=patient,
        ct=ct,
        plan=plan,
        isocentre_mm=None if isocentre_mm is None else list(isocentre_mm),
        patient_position=patient_position,
        stated=list(stated),
        region=region,
        settings=asdict(Locating.from_values({**needed, **(settings or {})})),
        start=None if start is None else checked_rigid(start).tolist(),
        model=model,
        previous=previous,
        intended_use=Use.POSITIONING,
        accuracy_mm=accuracy_mm,
    )
    views = [
        View(location=location, position=position, xray=xray, camera=cameras[position] if cameras else None)
        for position, xray in enumerate(xrays)
    ]
    load_xrays(location, views, describe(ct))
    with transaction.atomic():
        location.job = request_job(user, JobKind.LOCATION, EventKind.LOCATION_REQUESTED, location, patient)
        location.save()
        location.structures.set(structures)
        View.objects.bulk_create(views)
    return location


def request_rerun(
    *,
    user: User | None,
    location: Location,
    nudge: Sequence[float],
    from_start: bool = False,
    search_widely: bool = False,
) -> Location:
    """Run a request again from its result, or from its start, moved by six numbers as `poses.from_six` takes them.

    The nudge turns about the point to which the result moved its pivot, as on the review page.
    """
    require(user, Action.REGISTER, location.patient.department_id)
    if (result := location.result) is None:
        raise InputError("The alignment has no result yet.")
    found = np.array(result.details["matrix"])
    moved = from_six(nudge, apply_matrix(found, result.details["pivot_mm"]))
    if max(map(abs, nudge[:3])) > MOST_NUDGE_MM or max(map(abs, nudge[3:])) > MOST_NUDGE_DEGREES:
        raise InputError(f"A nudge is at most {MOST_NUDGE_MM} mm and {MOST_NUDGE_DEGREES}° on each axis.")
    views = list(location.views.all())
    reach = {name: getattr(Locating, name) for name in NEARBY} if search_widely else NEARBY
    return request_location(
        user=user,
        ct=location.ct,
        xrays=[view.xray for view in views],
        plan=location.plan,
        isocentre_mm=location.isocentre_mm,
        patient_position=location.patient_position,
        stated=location.stated,
        cameras=[view.camera for view in views if view.camera] or None,
        region=location.region,
        structures=list(location.structures.all()),
        settings=location.settings | reach,
        accuracy_mm=location.accuracy_mm,
        start=(moved @ (np.array(result.details["start"]) if from_start else found)).tolist(),
        model=location.model,
        previous=location,
    )


def check_ct(ct: Volume) -> None:
    check_ready(ct, "CT")
    if ct.modality not in CT_MODALITIES:
        raise InputError(f"X-rays can be matched only to a CT or a CBCT, and this volume is {ct.modality}.")


def _check_xrays(ct: Volume, xrays: Sequence[XRay]) -> None:
    if not 1 <= len(xrays) <= MOST_VIEWS:
        raise InputError(f"Choose between 1 and {MOST_VIEWS} X-rays.")
    if len(set(xrays)) < len(xrays):
        raise InputError("An X-ray was chosen twice.")
    if any(xray.series.study.patient_id != ct.patient_id for xray in xrays):
        raise InputError("The X-rays and the CT belong to different patients.")
    if XRay.objects.filter(id__in=[xray.id for xray in xrays], replaced=True).exists():
        raise InputError("One of the X-rays has been replaced by a later file.")
