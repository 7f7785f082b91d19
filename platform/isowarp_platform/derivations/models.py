from django.db import models

from isowarp_platform.entity import Entity
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.patients.models import Volume
from isowarp_platform.radiotherapy.models import RtObject, Structure
from isowarp_platform.registrations.models import Registration
from isowarp_platform.results.models import Computation


class Derivation(Computation):
    """A request to bring structures (a propagation) or doses (an accumulation) onto one volume."""

    page_name = "derivation"
    related = ("target__series", "registration__moving__series")
    prefetched = ("terms__dose",)

    target = models.ForeignKey(Volume, models.PROTECT, related_name="+")
    structures = models.ManyToManyField(Structure, related_name="+", help_text="To propagate, or for histograms.")
    registration = models.ForeignKey(Registration, models.PROTECT, null=True, related_name="propagations")
    alpha_beta_gy = models.FloatField(null=True, help_text="Set for EQD2.")
    alpha_beta_in = models.JSONField(default=list, help_text="Pairs of a structure's ID and its own alpha/beta.")

    @property
    def kind(self) -> str:
        """A propagation has a `registration`, and an accumulation has `terms`.

        The result's `viewer_folder` holds its contours or its dose, to be laid over the target's own scene.
        """
        return JobKind.PROPAGATION.value if self.registration_id else JobKind.ACCUMULATION.value

    @property
    def label(self) -> str:
        if self.registration_id:
            return "Propagated structures"
        return "Accumulated dose" if self.alpha_beta_gy is None else "Accumulated dose (EQD2)"


class Term(Entity):
    """One dose of an accumulation. See `isowarp.dose.contributions.Contribution` for the fractions."""

    derivation = models.ForeignKey(Derivation, models.PROTECT, related_name="terms")
    position = models.PositiveIntegerField()
    dose = models.ForeignKey(RtObject, models.PROTECT, related_name="+")
    registration = models.ForeignKey(
        Registration, models.PROTECT, null=True, related_name="+", help_text="None for a dose on the target itself."
    )
    fractions = models.PositiveIntegerField(null=True)
    delivered = models.JSONField(null=True)

    class Meta:
        ordering = ["position"]
