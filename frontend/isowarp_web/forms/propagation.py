"""Structures to carry through a registration."""

from typing import Any

from django.db.models import QuerySet

from isowarp_platform.accounts.models import User
from isowarp_platform.patients.models import Patient
from isowarp_platform.radiotherapy.models import RtKind
from isowarp_platform.radiotherapy.selectors import list_rt_objects, list_structures
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.selectors import list_registrations
from isowarp_platform.results.models import REFUSED, ResultStatus, ReviewState
from isowarp_web.forms.choosing import ChoosingForm
from isowarp_web.views.requests import Request


def carrying_registrations(user: User, patient: Patient) -> QuerySet[Registration]:
    """Those through which something can be carried, newest first."""
    finished = list_registrations(user, patient_id=patient.id).filter(job__result__status=ResultStatus.SUCCEEDED)
    return finished.exclude(job__result__review_state__in=REFUSED)


class PropagationForm(ChoosingForm):
    """The address may name a `registration`, or the structure `set` to start from."""

    def __init__(self, request: Request, patient: Patient) -> None:
        super().__init__(request)
        sets = list(list_rt_objects(self.user, patient=patient, kind=RtKind.STRUCTURES, usable=True))
        self.wanted = next((one for one in sets if str(one.id) == request.GET.get("set")), None)
        drawn_on = {volume.id for one in ([self.wanted] if self.wanted else sets) for volume in one.volumes.all()}
        self.registrations = list(carrying_registrations(self.user, patient).filter(moving_id__in=drawn_on))
        best = min(self.registrations, key=lambda one: one.state != ReviewState.ACCEPTED, default=None)
        self.chosen = self.choose("registration", self.registrations, "Choose a registration.", best)
        self.offered = list(list_structures(self.user, volume=self.chosen.moving)) if self.chosen else []
        first = self.wanted or (self.offered[-1].structure_set if self.offered else None)
        solid = [one for one in self.offered if one.structure_set == first and one.volume_cc]
        self.ticked = self.tick("structures", self.offered, initially=solid)

    def arguments(self) -> dict[str, Any]:
        return {"registration": self.chosen, "structures": self.ticked}
