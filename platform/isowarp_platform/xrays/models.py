from django.db import models

from isowarp_platform.entity import Entity
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.patients.models import Instance, Volume
from isowarp_platform.radiotherapy.models import RtObject, Structure
from isowarp_platform.results.models import Computation


class XRay(Instance):
    """An archived file that is a projection image. It needs no row of its own."""

    class Meta:
        proxy = True

    @property
    def is_drr(self) -> bool:
        return "planned DRR" in self.header.get("view", "")

    @property
    def label(self) -> str:
        told = self.header.get("view") or f"image {self.header['instance_number'] or self.id.hex[:4]}"
        return " · ".join(filter(None, [self.series.modality, self.series.description, told]))


class Location(Computation):
    """A request to find where the patient of a CT lies in some X-rays."""

    page_name = "location"
    related = ("ct__series",)
    prefetched = ("views",)

    ct = models.ForeignKey(Volume, models.PROTECT, related_name="+")
    plan = models.ForeignKey(RtObject, models.PROTECT, null=True, related_name="+")
    isocentre_mm = models.JSONField(null=True, help_text="It overrules the plan's and the X-rays' own.")
    patient_position = models.CharField(max_length=4, blank=True)
    stated = models.JSONField(default=list, help_text="Geometry that the X-rays lack.")
    region = models.ForeignKey(Structure, models.PROTECT, null=True, related_name="+", help_text="The bone to match.")
    structures = models.ManyToManyField(Structure, related_name="+", help_text="To outline on the X-rays.")
    settings = models.JSONField(help_text="The fields of isowarp.settings.xray.Locating.")
    start = models.JSONField(null=True, help_text="The 4×4 pose to search around.")
    model = models.ForeignKey(ModelVersion, models.PROTECT, null=True, related_name="+", help_text="To match contours.")
    previous = models.ForeignKey("self", models.PROTECT, null=True, related_name="reruns")


class View(Entity):
    """One X-ray of a request."""

    location = models.ForeignKey(Location, models.PROTECT, related_name="views")
    position = models.PositiveIntegerField()
    xray = models.ForeignKey(XRay, models.PROTECT, related_name="+")
    camera = models.JSONField(null=True, help_text="A 3×4 matrix that takes the place of the file's geometry.")

    class Meta:
        ordering = ["position"]
