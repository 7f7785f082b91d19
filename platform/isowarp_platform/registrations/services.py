from collections.abc import Mapping
from dataclasses import replace

from django.db import transaction

from isowarp.errors import InputError
from isowarp.geometry import Landmarks, LinearTransform
from isowarp.io.rt.reg_roles import assign_roles
from isowarp.settings import Method, method_from_record
from isowarp.settings.learned import Learned, RegistrationTraining
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.jobs.services import request_job
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.services import check_usable as check_model_usable
from isowarp_platform.patients.models import Volume, VolumeState
from isowarp_platform.patients.volumes import describe
from isowarp_platform.radiotherapy.checks import check_usable
from isowarp_platform.radiotherapy.models import RtKind, RtObject
from isowarp_platform.radiotherapy.references import outline_of_registration
from isowarp_platform.registrations.guidance import Guidance, landmarks_of, rows_of
from isowarp_platform.registrations.models import IMPORTED, Registration
from isowarp_platform.results.uses import check_needs

REFUSALS: dict[str, str] = {
    VolumeState.HELD: "has missing slices; upload them, or resolve its conflict first",
    VolumeState.SUPERSEDED: "has been superseded by later files; choose its series' current volume",
}
NO_GUIDANCE = Guidance()


@transaction.atomic
def request_registration(
    *,
    user: User | None,
    fixed: Volume,
    moving: Volume,
    method: Mapping[str, object] | None = None,
    model: ModelVersion | None = None,
    guidance: Guidance = NO_GUIDANCE,
    intended_use: str = "",
    accuracy_mm: float | None = None,
) -> Registration:
    """Queue a registration and its QA. `method` is a record such as `{"name": "rigid"}`, filled up with defaults.

    With a `model`, the method is the learned one.
    """
    _check_pair(user, fixed, moving, guidance)
    request = Registration(fixed=fixed, moving=moving, model=model, intended_use=intended_use, accuracy_mm=accuracy_mm)
    settings = method_of(method or {}, model)
    if isinstance(settings, Learned):
        check_model_usable(model, RegistrationTraining.name, fixed.patient)
        settings.check_guidance(guided=bool(guidance.structures or guidance.landmarks))
    return _queued(user, request, settings.record(), guidance)


def method_of(record: Mapping[str, object], model: ModelVersion | None) -> Method:
    if record.get("name", Learned.name if model else None) == Learned.name:
        if not model:
            raise InputError("The learned method needs a trained model.")
        return Learned.from_record(record)
    if model:
        raise InputError("A model takes the place of a method; give only one of them.")
    return method_from_record(record)


@transaction.atomic
def import_registration(
    *,
    user: User | None,
    reg: RtObject,
    fixed: Volume,
    moving: Volume,
    guidance: Guidance = NO_GUIDANCE,
    intended_use: str = "",
    accuracy_mm: float | None = None,
) -> Registration:
    """Queue the measuring of another system's REG. Staging does this itself unless the REG `needs_roles`.

    Where the file does not say which image it moves, that is taken to be `moving`. A rigid REG can be imported either
    way round. Of `guidance`, the region, the checks and the dose apply.
    """
    _check_pair(user, fixed, moving, guidance)
    check_usable(reg, RtKind.REGISTRATION, fixed.patient)
    if guidance.structures or guidance.landmarks or guidance.initial:
        raise InputError("An imported registration can be scored by structures and landmarks, but not guided.")
    assign_roles(outline_of_registration(reg), describe(fixed), describe(moving), "moving")
    RtObject.objects.filter(id=reg.id).update(needs_roles=False, link_note="")
    return queue_import(user, reg, fixed, moving, guidance, intended_use=intended_use, accuracy_mm=accuracy_mm)


def queue_import(
    user: User | None, reg: RtObject, fixed: Volume, moving: Volume, guidance: Guidance = NO_GUIDANCE, **needs: object
) -> Registration:
    """For a REG and volumes that have been checked."""
    reg.volumes.set([fixed, moving])
    request = Registration(fixed=fixed, moving=moving, imported_from=reg, **needs)
    return _queued(user, request, {"name": IMPORTED}, guidance)


@transaction.atomic
def rerun_registration(
    *,
    user: User | None,
    earlier: Registration,
    method: Mapping[str, object] | None = None,
    model: ModelVersion | None = None,
    landmarks: Landmarks | None = None,
    check_landmarks: Landmarks | None = None,
    initial: LinearTransform | None = None,
) -> Registration:
    """Make an earlier request again, with these landmarks added to its own. The earlier result stays as it is.

    Without `method` or `model`, its own are kept, and an imported REG is measured again.
    """
    require(user, Action.REGISTER, earlier.patient.department_id)
    old = Guidance.from_record(earlier.guidance)
    guidance = replace(
        old,
        landmarks=landmarks_of(rows_of(old.landmarks) + rows_of(landmarks)),
        check_landmarks=landmarks_of(rows_of(old.check_landmarks) + rows_of(check_landmarks)),
        initial=initial or old.initial,
    )
    same = {name: getattr(earlier, name) for name in ("fixed", "moving", "intended_use", "accuracy_mm")}
    if earlier.imported_from and not (method or model):
        rerun = import_registration(user=user, reg=earlier.imported_from, guidance=guidance, **same)
    else:
        if not method and (earlier.model or not model):
            method = earlier.method
        if method and method.get("name") == Learned.name:
            model = model or earlier.model
        rerun = request_registration(user=user, method=method, model=model, guidance=guidance, **same)
    rerun.rerun_of = earlier
    rerun.save(update_fields=["rerun_of"])
    return rerun


def check_ready(volume: Volume, role: str) -> None:
    volume.refresh_from_db(fields=["state"])
    if volume.state in REFUSALS:
        raise InputError(f"The {role} volume {REFUSALS[volume.state]}.")


def _check_pair(user: User | None, fixed: Volume, moving: Volume, guidance: Guidance) -> None:
    for volume in (fixed, moving):
        require(user, Action.REGISTER, volume.patient.department_id)
    if fixed.patient_id != moving.patient_id:
        raise InputError("The two series belong to different patients.")
    if fixed == moving:
        raise InputError("The fixed and the moving series are the same; choose two different ones.")
    check_ready(fixed, "fixed")
    check_ready(moving, "moving")
    guidance.check(fixed, moving)


def _queued(user: User | None, request: Registration, method: Mapping[str, object], guidance: Guidance) -> Registration:
    check_needs(request.intended_use, request.accuracy_mm)
    request.patient, request.method, request.guidance = request.fixed.patient, method, guidance.record()
    name = str(method["name"])
    event = EventKind.REGISTRATION_IMPORTED if name == IMPORTED else EventKind.REGISTRATION_REQUESTED
    request.job = request_job(user, JobKind.REGISTRATION, event, request, request.patient, method=name)
    request.save()
    return request
