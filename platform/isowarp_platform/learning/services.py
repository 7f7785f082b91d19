import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import F, Max, Q

from isowarp.errors import InputError
from isowarp.io.models import CARD_FILE, WEIGHTS_FILE, read_card
from isowarp.settings.learned import RegistrationTraining, check_scan_counts
from isowarp.settings.schema import Method
from isowarp_platform import storage
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import Detail, record
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.jobs.models import Job, JobKind, JobState
from isowarp_platform.jobs.services import create_job, end
from isowarp_platform.keeping import keep_files
from isowarp_platform.learning.models import Approval, ModelDecision, ModelVersion, Sample
from isowarp_platform.learning.selectors import why_not_usable
from isowarp_platform.patients.models import Patient, Volume
from isowarp_platform.results.models import Result
from isowarp_platform.results.services import checked_words
from isowarp_platform.results.standing import settle
from isowarp_platform.reviews.selectors import policy_of

MOST_SAMPLES = 1_000
Samples = Sequence[Sequence[Volume]]


@transaction.atomic
def request_training(
    *,
    user: User | None,
    name: str,
    settings: Method,
    training: Samples,
    validation: Samples = (),
    others: Sequence[tuple[Patient, str]] = (),
) -> ModelVersion:
    """Queue the next version of the model with this name. A sample is one patient's volumes, such as a cine.

    `others` names training data that are no volumes, such as X-rays, each by its patient and its hash.
    """
    samples = [*training, *validation]
    if not 0 < len(training) <= len(samples) <= MOST_SAMPLES:
        raise InputError(f"Choose from 1 to {MOST_SAMPLES:,} scans, at least one of them for training.")
    if isinstance(settings, RegistrationTraining):
        check_scan_counts(len(training), len(validation))
    department = training[0][0].patient.department
    require(user, Action.REGISTER, department.id)
    patients = [*(sample[0].patient for sample in samples), *(patient for patient, _ in others)]
    if any(patient.department_id != department.id for patient in patients):
        raise InputError("A model is trained within one department, and these scans come from several.")
    kept = range(len(training), len(samples))
    if {patients[k] for k in kept} & {patient for k, patient in enumerate(patients) if k not in kept}:
        raise InputError("A patient who is trained on is no evidence for the model, so they cannot also validate it.")
    department.lock()
    name = checked_words(name, "name", 100)
    earlier = ModelVersion.objects.filter(department=department, name=name)
    if not name or earlier.exclude(kind=settings.name).exists():
        raise InputError("Give the model a name, and not that of another kind of model.")
    groups = {"training": training, "validation": validation}
    hashes = {role: [volumes_sha256(sample) for sample in group] for role, group in groups.items()}
    model = ModelVersion(
        department=department,
        kind=settings.name,
        name=name,
        version=1 + (earlier.aggregate(last=Max("version"))["last"] or 0),
        settings=settings.record(),
        data_sha256=hashes | ({"other": [sha256 for _, sha256 in others]} if others else {}),
    )
    model.job = create_job(user=user, kind=JobKind.TRAINING, subject=model, department_id=department.id)
    model.save()
    for position, patient in enumerate(patients):
        row = Sample.objects.create(model=model, position=position, patient=patient, validates=position in kept)
        row.volumes.set(samples[position] if position < len(samples) else ())
    _record(EventKind.TRAINING_REQUESTED, model, user, data_sha256=storage.json_sha256(model.data_sha256))
    return model


def volumes_sha256(volumes: Sequence[Volume]) -> str:
    return storage.json_sha256([volume.sha256 for volume in volumes])


def store_model(*, attempt: Attempt, model: ModelVersion) -> None:
    """End a training with the model that it left in its checkpoint folder."""
    folder = attempt.scratch / "model"
    folder.mkdir()
    for name in (CARD_FILE, WEIGHTS_FILE):
        shutil.copyfile(model.checkpoint_folder / name, folder / name)
    model.card = asdict(read_card(folder))
    model.curves = model.card.pop("curves")
    with attempt.publishing(last=True):
        keep_files(model, folder)
        model.save(update_fields=["card", "curves"])
        model.refresh_from_db(fields=["card"])  # PostgreSQL returns -0.0 as 0.0, and the hash is of what is stored
        _record(EventKind.MODEL_STORED, model, None, sha256=model.sha256)
    shutil.rmtree(model.checkpoint_folder, ignore_errors=True)


@transaction.atomic
def decide_model(*, user: User, model: ModelVersion, verdict: str, comment: str = "") -> ModelDecision:
    """Approve or refuse. A later decision takes the place of an earlier one, and both stay on record."""
    require(user, Action.DECIDE, model.department_id)
    model.department.lock()
    model.lock()
    comment = checked_words(comment, "comment", 2_000)
    if verdict not in (Approval.APPROVED, Approval.REFUSED):
        raise InputError("The verdict must be approved or refused.")
    if not model.file_hashes:
        raise InputError("The model has not finished training.")
    if verdict == model.approval:
        raise StaleError(f"The model is {verdict} already.")
    if verdict == Approval.APPROVED:
        if model.job.requested_by_id == user.id and not policy_of(model.department_id).self_review:
            raise InputError("You requested this training, so another reviewer must approve the model.")
        checked_folder(model)
    if not comment and (verdict == Approval.REFUSED or not model.card["scores"]):
        raise InputError("Say why, when you refuse a model or approve one that was not validated.")
    decision = model.decisions.create(reviewer=user, verdict=verdict, comment=comment, model_sha256=model.sha256)
    model.approval = verdict
    model.save(update_fields=["approval"])
    for result in Result.objects.filter(patient__department_id=model.department_id, input_hashes__model=model.sha256):
        settle(result)
    details = {"verdict": str(verdict), "decision": str(decision.id), "decision_sha256": decision.sha256}
    _record(EventKind.MODEL_DECIDED, model, user, **details)
    return decision


def check_usable(model: ModelVersion | None, kind: str, patient: Patient) -> None:
    """For a request, and again for its job, since an approval can be taken back in between."""
    if model and (why := why_not_usable(model, kind, patient)):
        raise InputError(why)


def checked_folder(model: ModelVersion) -> Path:
    for name, sha256 in model.file_hashes.items():
        storage.intact(model.folder / name, sha256)
    return model.folder


def forget_patient(*, patient: Patient, **_: Any) -> list[Path]:
    """A trained model is flagged. One that is still in training cannot go on without part of its data."""
    models = ModelVersion.objects.filter(id__in=Sample.objects.filter(patient=patient).values("model_id"))
    unfinished = [model for model in models if not model.file_hashes]
    for job in Job.objects.select_for_update().filter(id__in=[model.job_id for model in unfinished]):
        if job.is_active:
            end(job, JobState.CANCELLED, "A patient in its data has been erased.")
    models.update(erased_patients=F("erased_patients") + 1)
    return [model.checkpoint_folder for model in unfinished]


def drop_spent_checkpoints() -> None:
    """Those that nothing can resume. A training saves its state as it stops, which is after an erasure has ended it."""
    if folders := set(storage.folder("checkpoints").glob("*")):
        spent = ModelVersion.objects.filter(Q(erased_patients__gt=0) | Q(job__state=JobState.SUCCEEDED))
        for folder in folders & {model.checkpoint_folder for model in spent.only("id")}:
            shutil.rmtree(folder, ignore_errors=True)


def _record(kind: EventKind, model: ModelVersion, actor: User | None, **details: Detail) -> None:
    record(kind, actor=actor, department_id=model.department_id, subject=model, patient_id=None, **details)
