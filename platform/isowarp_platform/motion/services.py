from collections.abc import Sequence

from django.db import transaction

from isowarp.errors import InputError
from isowarp.geometry.cine import Trace
from isowarp.io.sequences import frame_times
from isowarp.settings import motion
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.jobs.services import request_job
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.services import check_usable
from isowarp_platform.motion.models import Breathing, MarkerTrace, Tracking
from isowarp_platform.motion.sequences import sequence_of
from isowarp_platform.patients.models import Patient, Volume
from isowarp_platform.radiotherapy.checks import check_drawn_on, check_have_volume
from isowarp_platform.radiotherapy.models import Structure
from isowarp_platform.results.models import Computation
from isowarp_platform.results.uses import Use


@transaction.atomic
def request_tracking(
    *,
    user: User | None,
    reference: Volume,
    structures: Sequence[Structure] = (),
    settings: motion.Tracking | None = None,
    model: ModelVersion | None = None,
    frame_ms: float | None = None,
) -> Tracking:
    """Queue the tracking of the cine that `reference` is a frame of. The structures are drawn on that frame."""
    require(user, Action.REGISTER, reference.patient.department_id)
    cine = sequence_of(reference)
    frame_times(cine.described, frame_ms)
    _check_structures(structures, reference)
    check_usable(model, motion.MotionTraining.name, reference.patient)
    record = (settings or motion.Tracking()).record()
    request = Tracking(patient=reference.patient, reference=reference, model=model, settings=record, frame_ms=frame_ms)
    _queue(user, request, JobKind.TRACKING)
    request.frames.set(cine.volumes)
    request.structures.set(structures)
    return request


@transaction.atomic
def request_trace_forecast(
    *, user: User | None, patient: Patient, trace: Trace, settings: motion.Tracking | None = None
) -> Tracking:
    require(user, Action.REGISTER, patient.department_id)
    values = vars(trace) | {"positions_mm": trace.positions_mm.tolist(), "times_s": trace.times_s.tolist()}
    stored = MarkerTrace.objects.create(patient=patient, values=values)
    request = Tracking(patient=patient, trace=stored, settings=(settings or motion.Tracking()).record())
    _queue(user, request, JobKind.TRACKING)
    return request


@transaction.atomic
def request_breathing_model(*, user: User | None, reference: Volume, structures: Sequence[Structure] = ()) -> Breathing:
    """Queue the motion model of the 4DCT that `reference` is a phase of. The structures are drawn on that phase."""
    require(user, Action.REGISTER, reference.patient.department_id)
    phases = sequence_of(reference)
    if len(phases.volumes) > motion.MOST_PHASES or reference.shape[0] == 1:
        raise InputError(f"A 4DCT has up to {motion.MOST_PHASES} phases of many slices; this is a cine, so track it.")
    _check_structures(structures, reference)
    request = Breathing(patient=reference.patient, reference=reference)
    _queue(user, request, JobKind.MOTION_MODEL)
    request.phases.set(phases.volumes)
    request.structures.set(structures)
    return request


def _check_structures(structures: Sequence[Structure], reference: Volume) -> None:
    if len(structures) > motion.MOST_STRUCTURES:
        raise InputError(f"Choose up to {motion.MOST_STRUCTURES} structures.")
    check_drawn_on(structures, reference, "reference")
    if reference.shape[0] > 1:  # a contour on a lone slice has no thickness
        check_have_volume(structures)


def _queue(user: User | None, request: Computation, kind: JobKind) -> None:
    # An envelope is a contour to plan on.
    request.intended_use = Use.CONTOURING if kind == JobKind.MOTION_MODEL else Use.POSITIONING
    request.job = request_job(user, kind, EventKind.MOTION_REQUESTED, request, request.patient)
    request.save()
