from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.db.models import QuerySet
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from isowarp.settings import Method
from isowarp.settings.learned import RegistrationTraining
from isowarp.settings.motion import MotionTraining
from isowarp_platform.accounts.models import User
from isowarp_platform.jobs.api import JobOut
from isowarp_platform.learning import selectors, services
from isowarp_platform.learning.models import Approval, ModelDecision, ModelVersion
from isowarp_platform.motion.sequences import sequence_of
from isowarp_platform.patients.selectors import get_volume
from isowarp_platform.rest import Request, StrictSchema

router = Router(tags=["models"])


class NewMotionTraining(StrictSchema):
    name: str
    volume_ids: list[UUID] = Field(max_length=services.MOST_SAMPLES, description="One frame of each cine.")
    validation_volume_ids: list[UUID] = Field([], max_length=services.MOST_SAMPLES)
    settings: dict[str, Any] = {}


class NewTraining(StrictSchema):
    name: str
    volume_ids: list[UUID] = Field(max_length=services.MOST_SAMPLES)
    validation_volume_ids: list[UUID] = Field([], max_length=services.MOST_SAMPLES)
    settings: dict[str, Any] = {}

    def arguments(self, user: User, kind: type[Method]) -> dict[str, Any]:
        """For `request_training`, with each volume as one sample."""
        training, validation = (
            [[get_volume(user, key)] for key in dict.fromkeys(keys)]
            for keys in (self.volume_ids, self.validation_volume_ids)
        )
        settings = kind.from_record(self.settings)
        return {"user": user, "name": self.name, "settings": settings, "training": training, "validation": validation}


class NewModelDecision(StrictSchema):
    verdict: Literal["approved", "refused"]
    comment: str = ""


class ModelDecisionOut(Schema):
    id: UUID
    created_at: datetime
    reviewer_id: UUID
    verdict: str
    comment: str
    model_sha256: str


class ModelOut(Schema):
    id: UUID
    created_at: datetime
    department_id: UUID
    kind: str
    name: str
    version: int
    state: str
    settings: dict[str, Any]
    erased_patients: int
    job: JobOut


class ModelDetail(ModelOut):
    sha256: str
    data_sha256: dict[str, list[str]]
    curves: dict[str, list[float]]
    card: dict[str, Any]
    file_hashes: dict[str, str]
    decisions: list[ModelDecisionOut]


@router.post("/models/motion", response={201: ModelDetail})
def train_motion(request: Request, body: NewMotionTraining) -> ModelVersion:
    """Train the next version of a motion model. Retrying its job resumes it from its checkpoint."""
    training, validation = (
        [sequence_of(get_volume(request.auth, key)).volumes for key in dict.fromkeys(keys)]
        for keys in (body.volume_ids, body.validation_volume_ids)
    )
    settings = MotionTraining.from_record(body.settings)
    return services.request_training(
        user=request.auth, name=body.name, settings=settings, training=training, validation=validation
    )


@router.post("/models/registration", response={201: ModelDetail})
def train_registration(request: Request, body: NewTraining) -> ModelVersion:
    """Train the next version of a registration model, on volumes of one anatomy and modality."""
    return services.request_training(**body.arguments(request.auth, RegistrationTraining))


@router.get("/models", response=list[ModelOut])
@paginate
def list_models(
    request: Request, kind: str = "", search: str = "", approval: Approval | None = None
) -> QuerySet[ModelVersion]:
    return selectors.list_models(request.auth, kind=kind, search=search, approval=approval or "")


@router.get("/models/{uuid:model_id}", response=ModelDetail)
def get_model(request: Request, model_id: UUID) -> ModelVersion:
    return selectors.get_model(request.auth, model_id)


@router.post("/models/{uuid:model_id}/decisions", response={201: ModelDecisionOut})
def decide_model(request: Request, model_id: UUID, body: NewModelDecision) -> ModelDecision:
    model = selectors.get_model(request.auth, model_id)
    return services.decide_model(user=request.auth, model=model, verdict=body.verdict, comment=body.comment)
