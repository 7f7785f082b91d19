from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from isowarp_platform.accounts.access import Action, department_ids
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.learning.models import Approval, ModelVersion
from isowarp_platform.patients.models import Patient, Volume, VolumeState
from isowarp_platform.searching import matching_words

MOST_OFFERED = 500


def list_models(user: User, *, kind: str = "", search: str = "", approval: str = "") -> QuerySet[ModelVersion]:
    """Newest first. A model has no `approval` until it is trained."""
    found = ModelVersion.objects.filter(department_id__in=department_ids(user)).select_related("job", "department")
    found = found.filter(matching_words(search, "name", "kind", "department__name"))
    if approval:
        found = found.filter(approval=approval).exclude(file_hashes={})
    return (found.filter(kind=kind) if kind else found).defer("curves").order_by("-created_at")


def get_model(user: User, model_id: UUID) -> ModelVersion:
    return get_object_or_404(list_models(user), id=model_id)


def list_trainable(user: User, department: Department, modality: str, words: str = "") -> QuerySet[Volume]:
    """The newest volumes whose series or study description holds these words."""
    ours = Volume.objects.filter(patient__department_id__in=department_ids(user, Action.REGISTER))
    found = ours.filter(patient__department=department, state=VolumeState.READY, modality=modality).exclude(shape__0=1)
    found = found.filter(matching_words(words, "series__description", "series__study__description"))
    return found.select_related("series", "patient").defer("slices").order_by("-created_at")[:MOST_OFFERED]


def list_usable(user: User, kind: str, patient: Patient) -> list[ModelVersion]:
    return [model for model in list_models(user, kind=kind) if not why_not_usable(model, kind, patient)]


def why_not_usable(model: ModelVersion, kind: str, patient: Patient) -> str:
    """Empty if a job may use it. Until it is approved, that is only on the patients whose scans it was made from."""
    if model.kind != kind or model.department_id != patient.department_id:
        return f"The model is not one of the patient's department's {kind} models."
    if not model.file_hashes:
        return "The model has not finished training."
    decision = model.decisions.first()
    if decision and decision.verdict == Approval.REFUSED:
        return "A reviewer has refused the model."
    if decision and decision.model_sha256 != model.sha256:
        return "The model is not what its reviewer approved; `isowarp verify` names the change."
    # X-rays do not count: the newest thousand are of every patient who is being treated.
    if not decision and not model.samples.filter(patient=patient).exclude(volumes=None).exists():
        return "A reviewer must approve the model before it is used on other patients than those of its scans."
    return ""
