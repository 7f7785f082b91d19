from pathlib import Path

from django.db import models

from isowarp.io.models import Score
from isowarp.settings.learned import RegistrationTraining
from isowarp.settings.motion import MotionTraining
from isowarp.settings.schema import Method
from isowarp.settings.xray import XrayTraining
from isowarp_platform import storage
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.entity import Entity
from isowarp_platform.jobs.models import Job
from isowarp_platform.patients.models import Patient, Volume

KINDS: dict[str, type[Method]] = {kind.name: kind for kind in (RegistrationTraining, MotionTraining, XrayTraining)}
"""The training settings of each kind of model. `isowarp_workers.training` has its trainer."""


class Approval(models.TextChoices):
    UNREVIEWED = "unreviewed"
    APPROVED = "approved"
    REFUSED = "refused"


class ModelVersion(Entity):
    """One training, and the model that it gave. Its files never change; training again makes the next version."""

    department = models.ForeignKey(Department, models.PROTECT, related_name="+")
    kind = models.CharField(max_length=40)
    name = models.CharField(max_length=100)
    version = models.PositiveIntegerField()
    job = models.OneToOneField(Job, models.PROTECT, related_name="+")
    settings = models.JSONField()
    data_sha256 = models.JSONField(help_text="The hash of each sample, under training and validation.")
    curves = models.JSONField(default=dict, help_text="Each loss term against the step; it grows during training.")
    card = models.JSONField(default=dict, help_text="The rest of isowarp.io.models.ModelCard, once it is trained.")
    file_hashes = models.JSONField(default=dict)
    approval = models.CharField(max_length=20, choices=Approval, default=Approval.UNREVIEWED)
    erased_patients = models.PositiveIntegerField(default=0, help_text="Those in its data who have since been erased.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["department", "name", "version"], name="model_version_once")]

    @property
    def label(self) -> str:
        return f"{self.name}, version {self.version}"

    @property
    def kind_label(self) -> str:
        return KINDS[self.kind].label

    @property
    def scores(self) -> list[Score]:
        return [Score(**score) for score in self.card.get("scores", ())]

    @property
    def state(self) -> str:
        """Its approval once it is trained, and its job's state until then."""
        return self.approval if self.file_hashes else self.job.state

    @property
    def sha256(self) -> str:
        """One hash for all that a reviewer approves."""
        return storage.json_sha256([self.id, self.kind, self.settings, self.data_sha256, self.card, self.file_hashes])

    @property
    def folder(self) -> Path:
        return storage.folder("models", self.id)

    @property
    def checkpoint_folder(self) -> Path:
        """It outlasts an attempt, so that the next one resumes."""
        return storage.folder("checkpoints", self.id)


class Sample(Entity):
    """One image or one cine of a model's data. It goes when its patient is erased, and the model stays."""

    model = models.ForeignKey(ModelVersion, models.PROTECT, related_name="samples")
    position = models.PositiveIntegerField()
    patient = models.ForeignKey(Patient, models.PROTECT, related_name="+")
    volumes = models.ManyToManyField(Volume, related_name="+")
    validates = models.BooleanField()

    class Meta:
        ordering = ["position"]


class ModelDecision(Entity):
    model = models.ForeignKey(ModelVersion, models.PROTECT, related_name="decisions")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=20, choices=Approval)
    comment = models.TextField(blank=True)
    model_sha256 = models.CharField(max_length=64)

    class Meta:
        ordering = ["-created_at"]

    @property
    def sha256(self) -> str:
        return storage.json_sha256([self.id, self.reviewer_id, self.verdict, self.comment, self.model_sha256])
