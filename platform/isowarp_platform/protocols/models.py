from django.db import models
from django.utils import timezone

from isowarp.settings import METHODS
from isowarp_platform.accounts.models import Department
from isowarp_platform.derivations.models import Derivation
from isowarp_platform.entity import Entity
from isowarp_platform.patients.models import Volume
from isowarp_platform.registrations.models import Registration
from isowarp_platform.results.models import Use


class ArrivingRole(models.TextChoices):
    FIXED = "fixed", "Fixed: the reference is brought onto the new series"
    MOVING = "moving", "Moving: the new series is brought onto the reference"


class Protocol(Entity):
    """What a department wants done whenever a series of some kind arrives. A removed one stays, for its runs."""

    department = models.ForeignKey(Department, models.PROTECT, related_name="+")
    name = models.CharField(max_length=100)
    arriving_modality = models.CharField(max_length=16)
    arriving_words = models.CharField(max_length=200, blank=True, help_text="Each must occur in its description.")
    reference_modality = models.CharField(max_length=16)
    reference_words = models.CharField(max_length=200, blank=True)
    arriving_role = models.CharField(max_length=10, choices=ArrivingRole, default=ArrivingRole.FIXED)
    method = models.JSONField(help_text="`Method.record()`.")
    region = models.CharField(max_length=200, blank=True, help_text="The name of a structure on the fixed volume.")
    intended_use = models.CharField(max_length=20, choices=Use, blank=True)
    accuracy_mm = models.FloatField(null=True, blank=True)
    propagate = models.BooleanField(default=False)
    structures = models.JSONField(default=list, blank=True, help_text="The names to propagate; none means all.")
    active = models.BooleanField(default=True)
    removed = models.BooleanField(default=False)
    since = models.DateTimeField(default=timezone.now, help_text="It takes no series that arrived before this.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["department", "name"],
                condition=models.Q(removed=False),
                name="protocol_once",
                violation_error_message="The department has a protocol with that name already.",
            )
        ]

    @property
    def method_label(self) -> str:
        return METHODS[self.method["name"]].label


class RunState(models.TextChoices):
    HELD = "held", "Could not go on"
    REGISTERING = "registering", "Waiting for its registration"
    DONE = "done", "All started"
    ENDED = "ended", "Given up"


class Run(Entity):
    """What one protocol did about one volume. There is never a second, so nothing starts twice."""

    protocol = models.ForeignKey(Protocol, models.PROTECT, related_name="runs")
    volume = models.ForeignKey(Volume, models.PROTECT, related_name="+")
    state = models.CharField(max_length=20, choices=RunState, default=RunState.HELD, db_index=True)
    message = models.TextField(blank=True, help_text="Why it is held, or what it left out.")
    registration = models.ForeignKey(Registration, models.PROTECT, null=True, related_name="+")
    propagation = models.ForeignKey(Derivation, models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["protocol", "volume"], name="run_once")]
