from django.db import models

from isowarp_platform.entity import Entity
from isowarp_platform.jobs.models import Job
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.patients.models import Patient, Volume
from isowarp_platform.radiotherapy.models import Structure
from isowarp_platform.results.models import Computation


class MarkerTrace(Entity):
    patient = models.ForeignKey(Patient, models.PROTECT, related_name="+")
    values = models.JSONField(help_text="The fields of isowarp.Trace.")


class Tracking(Computation):
    """A request to follow a cine, or to forecast a marker trace."""

    page_name = "tracking"
    related = ("reference__series",)

    reference = models.ForeignKey(Volume, models.PROTECT, null=True, related_name="+")
    frames = models.ManyToManyField(Volume, related_name="+")
    structures = models.ManyToManyField(Structure, related_name="+")
    trace = models.ForeignKey(MarkerTrace, models.PROTECT, null=True, related_name="+")
    model = models.ForeignKey(ModelVersion, models.PROTECT, null=True, related_name="+")
    settings = models.JSONField()
    frame_ms = models.FloatField(null=True, help_text="In place of the files' own times.")

    @property
    def label(self) -> str:
        return "Trace forecast" if self.trace_id else super().label


class Breathing(Computation):
    """A request for the motion model of a 4DCT."""

    page_name = "breathing"
    related = ("reference__series",)

    reference = models.ForeignKey(Volume, models.PROTECT, related_name="+")
    phases = models.ManyToManyField(Volume, related_name="+")
    structures = models.ManyToManyField(Structure, related_name="+")


class Stream(Entity):
    """A live tracking. Its job runs for as long as frames come, and stores no result."""

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="+")
    job = models.OneToOneField(Job, models.PROTECT, related_name="+")
    grid = models.JSONField(help_text="The fields of isowarp.Grid.")
    labels = models.BinaryField(help_text="One byte for each voxel of the first frame, or empty.")
    model = models.ForeignKey(ModelVersion, models.PROTECT, null=True, related_name="+")
    settings = models.JSONField()
    ready = models.BooleanField(default=False, help_text="Its worker has learned the patient, and answers at once.")
    closed = models.BooleanField(default=False)


class Frame(models.Model):
    """The channel between the web server and a stream's worker, which may be on another host."""

    id = models.BigAutoField(primary_key=True)
    stream = models.ForeignKey(Stream, models.CASCADE, related_name="frames")
    time_s = models.FloatField()
    voxels = models.BinaryField(help_text="Little-endian 32-bit floats; empty for a frame that was dropped.")
    with_fields = models.BooleanField()
    in_startup = models.BooleanField(default=False, help_text="Kept, so that another worker can take the stream over.")
    answered = models.BooleanField(default=False)
    answer = models.JSONField(null=True)

    class Meta:
        indexes = [models.Index(fields=["stream", "answered", "id"], name="frame_by_turn")]

    def __str__(self) -> str:
        return f"frame {self.id}"
