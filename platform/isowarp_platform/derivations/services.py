from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction

from isowarp.dose.contributions import Contribution, check_contributions, check_dose_count
from isowarp.errors import InputError
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.derivations.models import Derivation, Term
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.jobs.services import request_job
from isowarp_platform.patients.models import Volume
from isowarp_platform.radiotherapy.checks import check_drawn_on, check_have_volume, check_usable
from isowarp_platform.radiotherapy.models import RtKind, RtObject, Structure
from isowarp_platform.radiotherapy.references import outline_of_dose
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import check_ready
from isowarp_platform.results.models import Result, ResultStatus, ReviewState
from isowarp_platform.results.uses import OWN_USE, Use, uses_in_words

MAX_ALPHA_BETA_GY = 1000


@dataclass(frozen=True)
class DoseChoice:
    dose: RtObject
    registration: Registration | None = None
    """With the target as its fixed volume and the dose's as its moving one. None for a dose on the target itself."""
    fractions: int | None = None
    """How many equal fractions the dose's values add up to. EQD2 and `delivered` need it."""
    delivered: Sequence[int] | None = None
    """The fractions to count, numbered through the whole course. None counts the dose as it is."""


@transaction.atomic
def request_propagation(
    *, user: User | None, registration: Registration, structures: Sequence[Structure]
) -> Derivation:
    """Queue the carrying of structures from a registration's moving volume onto its fixed one."""
    require(user, Action.REGISTER, registration.patient.department_id)
    _check_finished(registration, "The registration", Use.CONTOURING)
    check_ready(registration.fixed, "fixed")
    if not structures:
        raise InputError("Choose at least one structure.")
    check_drawn_on(structures, registration.moving, "registration's moving")
    request = Derivation(patient=registration.patient, target=registration.fixed, registration=registration)
    return _queued(user, request, EventKind.PROPAGATION_REQUESTED, structures)


@transaction.atomic
def request_accumulation(
    *,
    user: User | None,
    target: Volume,
    doses: Sequence[DoseChoice],
    alpha_beta_gy: float | None = None,
    alpha_beta_in: Mapping[Structure, float] | None = None,
    structures: Sequence[Structure] = (),
) -> Derivation:
    """Queue the warping of one dose, or the sum of several, onto `target`: physical, or with `alpha_beta_gy` as EQD2.

    `alpha_beta_in` overrides that inside structures, the later where they overlap. Each of `structures` gets a
    histogram. All are drawn on the target.
    """
    require(user, Action.REGISTER, target.patient.department_id)
    check_ready(target, "target")
    check_dose_count(len(doses))
    for number, choice in enumerate(doses, start=1):
        _check_reaches(choice, target, number)
    check_contributions([_outline(choice) for choice in doses], eqd2=alpha_beta_gy is not None)
    ratios = dict(alpha_beta_in or {})
    if ratios and alpha_beta_gy is None:
        raise InputError("Give an alpha/beta for the tissue outside the structures as well.")
    if alpha_beta_gy is not None and not all(0 < gy <= MAX_ALPHA_BETA_GY for gy in (alpha_beta_gy, *ratios.values())):
        raise InputError(f"Alpha/beta must be above 0 and at most {MAX_ALPHA_BETA_GY} Gy.")
    check_drawn_on([*structures, *ratios], target, "target")
    check_have_volume([*structures, *ratios])
    request = Derivation(
        patient=target.patient,
        target=target,
        alpha_beta_gy=alpha_beta_gy,
        alpha_beta_in=[[str(structure.id), gy] for structure, gy in ratios.items()],
    )
    _queued(user, request, EventKind.ACCUMULATION_REQUESTED, structures)
    Term.objects.bulk_create(
        Term(derivation=request, position=position, **vars(choice) | {"delivered": _delivered(choice)})
        for position, choice in enumerate(doses)
    )
    return request


def _queued(user: User | None, request: Derivation, event: EventKind, structures: Sequence[Structure]) -> Derivation:
    request.intended_use = OWN_USE[request.kind]
    request.job = request_job(user, JobKind(request.kind), event, request, request.patient)
    request.save()
    request.structures.set(structures)
    return request


def _outline(choice: DoseChoice) -> Contribution:
    return Contribution(outline_of_dose(choice.dose), None, choice.fractions, _delivered(choice))


def _delivered(choice: DoseChoice) -> tuple[int, ...] | None:
    return None if choice.delivered is None else tuple(choice.delivered)


def _check_finished(registration: Registration, which: str, use: Use) -> None:
    """An unreviewed one will do, because what it gives often helps to judge it."""
    result = Result.objects.filter(job_id=registration.job_id).first()
    if result is None:
        raise InputError(f"{which} has no result yet.")
    if result.status != ResultStatus.SUCCEEDED:
        raise InputError(f"{which} diverged, so nothing can be carried through it.")
    if result.review_state == ReviewState.REJECTED:
        raise InputError(f"{which} has been rejected.")
    if result.review_state == ReviewState.WITHDRAWN:
        raise InputError(f"{which} has had its acceptance withdrawn.")
    if result.review_state == ReviewState.ACCEPTED and use not in result.permitted_uses:
        raise InputError(f"{which} is not permitted for {uses_in_words([use])}.")


def _check_reaches(choice: DoseChoice, target: Volume, number: int) -> None:
    dose, registration = choice.dose, choice.registration
    check_usable(dose, RtKind.DOSE, target.patient)
    if registration is None:
        if not dose.volumes.filter(id=target.id).exists():
            raise InputError(f"Dose {number} was not computed on the target volume, so it needs a registration.")
        return
    which = f"The registration of dose {number}"
    if registration.fixed_id != target.id:
        raise InputError(f"{which} must have the target as its fixed volume.")
    # The frame is enough here: a plan's dose may stand for a day's dose on that day's aligned scan.
    if registration.moving.frame_of_reference != dose.references["frame"]:
        raise InputError(f"{which} must have a moving volume in the dose's frame of reference.")
    _check_finished(registration, which, Use.DOSE)
