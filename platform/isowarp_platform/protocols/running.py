"""Starts what protocols ask for. Each call looks at the patient afresh, so the order of arrival does not matter."""

import logging
from collections.abc import Sequence
from uuid import UUID

from django.db import transaction

from isowarp.errors import InputError
from isowarp_platform.accounts.access import Action
from isowarp_platform.derivations.services import request_propagation
from isowarp_platform.jobs.models import Job, JobKind, JobState
from isowarp_platform.notices.models import NoticeKind
from isowarp_platform.notices.services import members, tell
from isowarp_platform.patients.models import Conflict, Patient, Upload, Volume, VolumeState
from isowarp_platform.protocols import matching
from isowarp_platform.protocols.models import ArrivingRole, Protocol, Run, RunState
from isowarp_platform.radiotherapy.linking import current_volumes
from isowarp_platform.radiotherapy.reading import touched_patients
from isowarp_platform.registrations.guidance import Guidance
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import request_registration

log = logging.getLogger(__name__)
OPEN = (RunState.HELD, RunState.REGISTERING)


def follow_job(job: Job, **_: object) -> None:
    """Every route into the archive ends in a staging job. Even one that failed may have staged most of its series."""
    if job.kind == JobKind.STAGING and job.state != JobState.CANCELLED and _protocols(job.department_id):
        patients = touched_patients(Upload.objects.get(id=job.subject_id))
    elif job.kind == JobKind.REGISTRATION and Run.objects.filter(registration__job=job, state__in=OPEN).exists():
        patients = Patient.objects.filter(registrations__job=job)
    else:
        return
    held = [run for patient in patients for run in advance(patient)]
    if held and job.state == JobState.SUCCEEDED:
        tell(job, NoticeKind.HELD, members(job, Action.UPLOAD))


def follow_release(conflict: Conflict, **_: object) -> None:
    """A person has chosen to use a volume with its gaps."""
    advance(conflict.patient)


@transaction.atomic
def advance(patient: Patient) -> list[Run]:
    """Take each of the patient's runs as far as it can go. Returns those that are held for a new reason."""
    patient.department.lock()
    volumes, protocols = current_volumes(patient), _protocols(patient.department_id)
    runs = Run.objects.filter(volume__patient=patient)
    known = set(runs.values_list("protocol_id", "volume_id"))
    Run.objects.bulk_create(
        Run(protocol=protocol, volume=volume)
        for protocol in protocols
        for volume in matching.arrivals(protocol, volumes)
        if (protocol.id, volume.id) not in known
    )
    runs.filter(state__in=OPEN, volume__state=VolumeState.SUPERSEDED).update(
        state=RunState.ENDED, message="More of the series arrived, and its new volume has a run of its own."
    )
    held = []
    for run in runs.filter(state__in=OPEN, protocol__in=protocols).order_by("created_at"):
        before = run.message
        _attempt(run, volumes)
        run.save()
        if run.state == RunState.HELD and run.message != before:
            held.append(run)
    return held


def _protocols(department_id: UUID) -> list[Protocol]:
    return list(Protocol.objects.filter(department_id=department_id, active=True, removed=False))


def _attempt(run: Run, volumes: Sequence[Volume]) -> None:
    """A protocol's trouble is its own: it must not undo the upload or the result whose transaction this is."""
    try:
        with transaction.atomic():
            run.state, run.message = _step(run, volumes)
    except InputError as error:
        run.state, run.message = RunState.HELD, str(error)
    except Exception as error:
        log.error("%s failed with %s.", run, type(error).__name__)
        run.state, run.message = RunState.HELD, "It failed for an unexpected reason; the worker's log names the run."


def _step(run: Run, volumes: Sequence[Volume]) -> tuple[RunState, str]:
    protocol = run.protocol
    if run.registration is None:
        run.registration = _register(protocol, run.volume, volumes)
    if not protocol.propagate:
        return RunState.DONE, ""
    if (job := run.registration.job).is_active:
        return RunState.REGISTERING, ""
    if job.state != JobState.SUCCEEDED:
        raise InputError(f"Its registration {'failed' if job.state == JobState.FAILED else 'was cancelled'}.")
    structures, lacking = matching.structures_on(run.registration.moving, protocol.structures)
    run.propagation = request_propagation(user=None, registration=run.registration, structures=structures)
    return RunState.DONE, f"The reference has nothing named {' or '.join(lacking)}." if lacking else ""


def _register(protocol: Protocol, arrived: Volume, volumes: Sequence[Volume]) -> Registration:
    reference = matching.reference_for(protocol, arrived, volumes)
    fixed, moving = (arrived, reference) if protocol.arriving_role == ArrivingRole.FIXED else (reference, arrived)
    return request_registration(
        user=None,
        fixed=fixed,
        moving=moving,
        method=protocol.method,
        guidance=Guidance(matching.region_on(fixed, protocol.region) if protocol.region else None),
        intended_use=protocol.intended_use,
        accuracy_mm=protocol.accuracy_mm,
    )
