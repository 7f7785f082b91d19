"""What people do: manage callers and destinations, and ask for a result to be sent."""

from django.db import transaction

from isowarp.errors import InputError
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs.models import ACTIVE, JobKind
from isowarp_platform.jobs.services import create_job
from isowarp_platform.network import calling
from isowarp_platform.network.models import Caller, Destination, Sending
from isowarp_platform.patients.services import printable
from isowarp_platform.results.exporting import check_sendable
from isowarp_platform.results.models import Result
from isowarp_platform.results.services import record_result

MAX_NODES = 200
"""Callers in one department, and destinations likewise."""


def add_caller(*, user: User | None, department: Department, name: str, ae_title: str, address: str) -> Caller:
    """Let the system with that AE title and IP address send into the department."""
    caller = Caller(department=department)
    _save(user, caller, "added", name=name, ae_title=ae_title, address=address)
    return caller


def change_caller(*, user: User | None, caller: Caller, name: str, ae_title: str, address: str) -> Caller:
    _save(user, caller, "changed", name=name, ae_title=ae_title, address=address)
    return caller


def remove_caller(*, user: User | None, caller: Caller) -> None:
    """It takes effect at once, also in an association that is open."""
    _save(user, caller, "removed", removed=True)


def add_destination(
    *, user: User | None, department: Department, name: str, ae_title: str, host: str, port: int
) -> Destination:
    destination = Destination(department=department)
    _save(user, destination, "added", name=name, ae_title=ae_title, host=host, port=port)
    return destination


def change_destination(
    *, user: User | None, destination: Destination, name: str, ae_title: str, host: str, port: int
) -> Destination:
    """A sending that is retried goes to the new address."""
    _save(user, destination, "changed", name=name, ae_title=ae_title, host=host, port=port)
    return destination


def remove_destination(*, user: User | None, destination: Destination) -> None:
    """Sendings to it that have not run yet will fail. The record of earlier ones stays."""
    _save(user, destination, "removed", removed=True)


def check_destination(*, user: User | None, destination: Destination) -> None:
    """Send a C-ECHO. Raises InputError with the reason unless the destination answers it."""
    require(user, Action.MANAGE, destination.department_id)
    calling.echo(destination)


@transaction.atomic
def request_sending(*, user: User, result: Result, destination: Destination, use: str = "") -> Sending:
    """Queue an accepted result's DICOM objects for one of its department's destinations, for a permitted use."""
    department_id = result.patient.department_id
    require(user, Action.DOWNLOAD, department_id)
    if destination.department_id != department_id or destination.removed:
        raise InputError("The destination is not one of those of the patient's department.")
    result.lock()
    check_sendable(result, use)
    if result.sendings.filter(destination=destination, job__state__in=ACTIVE).exists():
        raise StaleError("The result is being sent there already.")
    sending = Sending(result=result, destination=destination, requested_by=user, use=use)
    sending.job = create_job(
        user=user, kind=JobKind.SENDING, subject=sending, department_id=department_id, patient_id=result.patient_id
    )
    sending.save()
    record_result(
        EventKind.SENDING_REQUESTED,
        result,
        actor=user,
        sending=str(sending.id),
        destination=str(destination.id),
        use=str(use),
    )
    return sending


@transaction.atomic
def _save(user: User | None, node: Caller | Destination, change: str, **values: str | int) -> None:
    require(user, Action.MANAGE, node.department_id)
    node.department.lock()
    if not node._state.adding:
        node.lock()
    elif type(node).objects.filter(department=node.department, removed=False).count() >= MAX_NODES:
        raise InputError(f"A department has at most {MAX_NODES} {node._meta.verbose_name_plural}.")
    if node.removed:
        raise StaleError(f"The {node._meta.verbose_name} has been removed.")
    for field, value in values.items():
        if isinstance(value, str) and printable(value := value.strip()) != value:
            raise InputError(f"The {node._meta.get_field(field).name.replace('_', ' ')} holds a control character.")
        setattr(node, field, value)
    node.save_checked()
    record(
        EventKind.NODE_CHANGED,
        actor=user,
        department_id=node.department_id,
        subject=node,
        change=change,
        endpoint=node.endpoint,
    )
