from datetime import datetime
from typing import Literal
from uuid import UUID

from django.db.models import QuerySet
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from isowarp.dose.contributions import MAX_DOSES, MAX_FRACTIONS
from isowarp.errors import InputError
from isowarp.io.rt.structure_reading import MAX_STRUCTURES
from isowarp_platform.audit.services import record_view
from isowarp_platform.derivations import selectors, services
from isowarp_platform.derivations.models import Derivation
from isowarp_platform.jobs.api import JobOut
from isowarp_platform.jobs.models import JobState
from isowarp_platform.patients.selectors import get_volume
from isowarp_platform.radiotherapy.histograms import Curve
from isowarp_platform.radiotherapy.selectors import get_rt_object, get_structures
from isowarp_platform.registrations.selectors import get_registration
from isowarp_platform.rest import Request, StrictSchema
from isowarp_platform.results.api import ResultOut, get_result
from isowarp_platform.results.models import Standing

router = Router(tags=["propagation and accumulation"])


class NewPropagation(StrictSchema):
    registration_id: UUID
    structure_ids: list[UUID] = Field(max_length=MAX_STRUCTURES)


class DoseTerm(StrictSchema):
    dose_id: UUID
    registration_id: UUID | None = None
    fractions: int | None = None
    delivered: list[int] | None = Field(None, max_length=MAX_FRACTIONS)


class OwnRatio(StrictSchema):
    structure_id: UUID
    alpha_beta_gy: float


class NewAccumulation(StrictSchema):
    target_id: UUID
    doses: list[DoseTerm] = Field(max_length=MAX_DOSES)
    alpha_beta_gy: float | None = None
    alpha_beta_in: list[OwnRatio] = Field([], max_length=MAX_STRUCTURES)
    structure_ids: list[UUID] = Field([], max_length=MAX_STRUCTURES)


class TermOut(Schema):
    dose_id: UUID
    registration_id: UUID | None
    fractions: int | None
    delivered: list[int] | None


class DerivationOut(Schema):
    id: UUID
    kind: Literal["propagation", "accumulation"]
    created_at: datetime
    patient_id: UUID
    target_id: UUID
    registration_id: UUID | None
    doses: list[TermOut] = Field(alias="terms")
    alpha_beta_gy: float | None
    state: JobState | Standing
    job: JobOut
    result: ResultOut | None


@router.post("/propagations", response={201: DerivationOut})
def request_propagation(request: Request, body: NewPropagation) -> Derivation:
    """Carry structures of a registration's moving volume onto its fixed one."""
    return services.request_propagation(
        user=request.auth,
        registration=get_registration(request.auth, body.registration_id),
        structures=get_structures(request.auth, body.structure_ids),
    )


@router.post("/accumulations", response={201: DerivationOut})
def request_accumulation(request: Request, body: NewAccumulation) -> Derivation:
    """Warp one dose, or add several, on the target volume: physically, or with `alpha_beta_gy` as EQD2."""
    user = request.auth
    target = get_volume(user, body.target_id)
    doses = [
        services.DoseChoice(
            get_rt_object(user, term.dose_id),
            get_registration(user, term.registration_id) if term.registration_id else None,
            term.fractions,
            term.delivered,
        )
        for term in body.doses
    ]
    own = get_structures(user, [ratio.structure_id for ratio in body.alpha_beta_in])
    if len(set(own)) < len(own):
        raise InputError("Give each structure one alpha/beta.")
    return services.request_accumulation(
        user=user,
        target=target,
        doses=doses,
        alpha_beta_gy=body.alpha_beta_gy,
        alpha_beta_in={row: ratio.alpha_beta_gy for row, ratio in zip(own, body.alpha_beta_in, strict=True)},
        structures=get_structures(user, body.structure_ids),
    )


@router.get("/derivations", response=list[DerivationOut])
@paginate
def list_derivations(
    request: Request, patient_id: UUID | None = None, state: JobState | Standing | None = None
) -> QuerySet[Derivation]:
    """Propagations and accumulations."""
    found = selectors.list_derivations(request.auth, patient_id=patient_id, state=state or "")
    return found.prefetch_related("terms")


@router.get("/derivations/{uuid:derivation_id}", response=DerivationOut)
def get_derivation(request: Request, derivation_id: UUID) -> Derivation:
    found = selectors.get_derivation(request.auth, derivation_id)
    record_view(user=request.auth, patient=found.patient, subject=found)
    return found


@router.get("/results/{uuid:result_id}/histograms", response=list[Curve])
def list_histograms(request: Request, result_id: UUID) -> list[Curve]:
    """The dose-volume histograms of an accumulation."""
    return selectors.read_histograms(get_result(request, result_id))
