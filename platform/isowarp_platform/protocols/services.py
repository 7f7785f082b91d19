from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from django.db import transaction
from django.utils import timezone

from isowarp.errors import InputError
from isowarp.io.rt.structure_reading import MAX_STRUCTURES
from isowarp.settings import method_from_record
from isowarp_platform import storage
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.entity import StaleError
from isowarp_platform.patients.services import printable
from isowarp_platform.protocols.models import ArrivingRole, Protocol, Run, RunState
from isowarp_platform.protocols.running import OPEN, advance
from isowarp_platform.results.uses import check_needs

MAX_PROTOCOLS = 100
MAX_NAME_LENGTH = 200
TRIGGER = ("active", "arriving_modality", "arriving_words")


@dataclass(frozen=True)
class Steps:
    """All that an admin says of a protocol. See `Protocol` for each field."""

    name: str
    arriving_modality: str
    reference_modality: str
    arriving_words: str = ""
    reference_words: str = ""
    arriving_role: str = ArrivingRole.FIXED.value
    method: Mapping[str, object] = field(default_factory=dict)
    region: str = ""
    intended_use: str = ""
    accuracy_mm: float | None = None
    propagate: bool = False
    structures: Sequence[str] = ()
    active: bool = True


@transaction.atomic
def add_protocol(*, user: User | None, department: Department, steps: Steps) -> Protocol:
    """It takes the series that arrive from now on."""
    require(user, Action.MANAGE, department.id)
    department.lock()
    if Protocol.objects.filter(department=department, removed=False).count() >= MAX_PROTOCOLS:
        raise InputError(f"A department has at most {MAX_PROTOCOLS} protocols.")
    return _save(user, Protocol(department=department), steps, "added")


@transaction.atomic
def change_protocol(*, user: User | None, protocol: Protocol, steps: Steps) -> Protocol:
    """Resuming it, or changing what it takes, does not reach back to series that are here already."""
    _lock(user, protocol)
    return _save(user, protocol, steps, "changed")


@transaction.atomic
def remove_protocol(*, user: User | None, protocol: Protocol) -> None:
    _lock(user, protocol)
    protocol.removed = True
    protocol.save()
    protocol.runs.filter(state__in=OPEN).update(state=RunState.ENDED, message="The protocol was removed.")
    record(
        EventKind.PROTOCOL_CHANGED, actor=user, department_id=protocol.department_id, subject=protocol, change="removed"
    )


@transaction.atomic
def retry_run(*, user: User, run: Run) -> Run:
    """For after the protocol has been corrected. New files for the patient retry a held run by themselves."""
    require(user, Action.REGISTER, run.protocol.department_id)
    if run.state == RunState.HELD and not run.protocol.active:
        raise InputError("The protocol is paused.")
    advance(run.volume.patient)
    run.refresh_from_db()
    return run


@transaction.atomic
def dismiss_run(*, user: User, run: Run) -> Run:
    """Give up a held run, as when the work has been done by hand."""
    require(user, Action.REGISTER, run.protocol.department_id)
    run.protocol.department.lock()
    run.lock()
    if run.state != RunState.HELD:
        raise StaleError("Only a held run can be dismissed.")
    run.state, run.message = RunState.ENDED, f"Dismissed. {run.message}"
    run.save()
    record(
        EventKind.PROTOCOL_CHANGED,
        actor=user,
        subject=run,
        department_id=run.protocol.department_id,
        patient_id=run.volume.patient_id,
        change="run dismissed",
    )
    return run


def _lock(user: User | None, protocol: Protocol) -> None:
    require(user, Action.MANAGE, protocol.department_id)
    protocol.department.lock()
    protocol.lock()
    if protocol.removed:
        raise StaleError("The protocol has been removed.")


def _save(user: User | None, protocol: Protocol, steps: Steps, change: str) -> Protocol:
    values = _checked(steps)
    if any(getattr(protocol, name) != values[name] for name in TRIGGER):
        protocol.since = timezone.now()
    changed = [name for name, value in values.items() if getattr(protocol, name) != value]
    for name in changed:
        setattr(protocol, name, values[name])
    protocol.save_checked()
    record(
        EventKind.PROTOCOL_CHANGED,
        actor=user,
        department_id=protocol.department_id,
        subject=protocol,
        change=change,
        fields=changed,
        sha256=storage.json_sha256(values),
    )
    return protocol


def _checked(steps: Steps) -> dict[str, object]:
    check_needs(steps.intended_use, steps.accuracy_mm)
    names = list(dict.fromkeys(filter(None, map(str.strip, steps.structures))))
    if len(names) > MAX_STRUCTURES or any(len(name) > MAX_NAME_LENGTH for name in names):
        raise InputError(f"Name at most {MAX_STRUCTURES} structures, in at most {MAX_NAME_LENGTH} characters each.")
    if steps.propagate and steps.arriving_role != ArrivingRole.FIXED:
        raise InputError("Contours are carried onto the fixed image, so to propagate, the new series must be fixed.")
    if names and not steps.propagate:
        raise InputError("Structures are named, but the protocol does not propagate.")
    texts = {name: value.strip() for name, value in asdict(steps).items() if isinstance(value, str)}
    if any(printable(text) != text for text in (*texts.values(), *names)):
        raise InputError("The protocol holds a control character.")
    modalities = {name: texts[name].upper() for name in ("arriving_modality", "reference_modality")}
    return (
        asdict(steps) | texts | modalities | {"structures": names, "method": method_from_record(steps.method).record()}
    )
