from typing import ClassVar

from django.db import models

from isowarp.settings import METHODS
from isowarp.settings.learned import Learned
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.patients.models import Volume
from isowarp_platform.radiotherapy.models import RtObject
from isowarp_platform.results.models import Computation

IMPORTED = "imported"


class Registration(Computation):
    """A request to register two volumes, or to measure another system's REG between them."""

    page_name: ClassVar[str] = "registration"
    related: ClassVar[tuple[str, ...]] = ("fixed__series", "moving__series")

    fixed = models.ForeignKey(Volume, models.PROTECT, related_name="+")
    moving = models.ForeignKey(Volume, models.PROTECT, related_name="+")
    method = models.JSONField(help_text="`Method.record()`, with every default filled in.")
    model = models.ForeignKey(ModelVersion, models.PROTECT, null=True, related_name="+")
    guidance = models.JSONField(default=dict, help_text="`Guidance.record()`.")
    imported_from = models.ForeignKey(RtObject, models.PROTECT, null=True, related_name="registrations")
    rerun_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="reruns")

    @property
    def method_label(self) -> str:
        name = self.method["name"]
        if self.model_id:
            return Learned.label + ("" if self.method["refine"] else ", not refined")
        return METHODS[name].label if name in METHODS else str(name).capitalize()
