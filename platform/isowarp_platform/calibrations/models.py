from pathlib import Path

from django.db import models

from isowarp.settings import calibration
from isowarp.settings.criteria import CRITERIA, Criterion
from isowarp_platform import storage
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.entity import Entity
from isowarp_platform.jobs.models import Job
from isowarp_platform.patients.models import Volume
from isowarp_platform.radiotherapy.models import Structure


class CalibrationStudy(Entity):
    """Its files know patients only by their number in the study, so it outlives a patient's erasure."""

    department = models.ForeignKey(Department, models.PROTECT, related_name="+")
    job = models.OneToOneField(Job, models.PROTECT, related_name="+")
    modality = models.TextField()
    patient_count = models.PositiveIntegerField()
    settings = models.JSONField(help_text="A record of `StudySettings`.")
    file_hashes = models.JSONField(default=dict, help_text="Empty until the job has succeeded.")

    @property
    def folder(self) -> Path:
        return storage.folder("studies", self.id)


class StudyScan(Entity):
    study = models.ForeignKey(CalibrationStudy, models.CASCADE, related_name="scans")
    number = models.PositiveIntegerField(help_text="The patient's number in the study's files, from 1.")
    volume = models.ForeignKey(Volume, models.PROTECT, related_name="+")
    structure = models.ForeignKey(Structure, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["number"]


class Calibration(Entity):
    """An operating point that an admin chose. Only `is_active` ever changes: another point is another version."""

    department = models.ForeignKey(Department, models.PROTECT, related_name="+")
    study = models.ForeignKey(CalibrationStudy, models.PROTECT, related_name="calibrations")
    modality = models.TextField()
    version = models.PositiveIntegerField(help_text="Counted for the department, over all its modalities.")
    cases = models.TextField(help_text="The key of the study's analysis that the point comes from.")
    operating_point = models.JSONField()
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    is_active = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["department", "version"], name="calibration_version_once"),
            models.UniqueConstraint(
                fields=["department", "modality"], condition=models.Q(is_active=True), name="one_active_calibration"
            ),
        ]

    @property
    def value(self) -> calibration.Calibration:
        return calibration.Calibration(self.modality, self.version, calibration.OperatingPoint(**self.operating_point))

    @property
    def criterion(self) -> Criterion:
        return CRITERIA[self.operating_point["criterion"]]

    @property
    def sha256(self) -> str:
        return storage.json_sha256([self.department_id, self.modality, self.version, self.operating_point])
