"""A cine, a 4DCT or a marker trace to work on, and the cines to train a model on."""

from typing import Any

from django import forms

from isowarp.settings.motion import MOST_PHASES, MotionTraining, Tracking
from isowarp_platform.learning.selectors import list_usable
from isowarp_platform.motion.sequences import likely_sequences
from isowarp_platform.patients.models import Patient, Volume
from isowarp_platform.patients.selectors import list_volumes
from isowarp_platform.radiotherapy.models import RtKind
from isowarp_platform.radiotherapy.selectors import list_rt_objects, list_structures
from isowarp_web.forms.choosing import ChoosingForm
from isowarp_web.forms.settings import SettingsForm
from isowarp_web.views.requests import Request, posted

LABELS = {
    "horizon_ms": "Horizon (ms)",
    "startup_s": "Start-up (s)",
    "online": "Online learning",
    "update_ms": "Update interval (ms)",
}


class SequenceForm(ChoosingForm):
    """A frame or phase, and structures that are drawn on it. The address may name the `reference`."""

    def __init__(self, request: Request, patient: Patient) -> None:
        super().__init__(request)
        self.sequences = list(filter(self.takes, likely_sequences(list_volumes(self.user, patient).defer("slices"))))
        volumes = [volume for sequence in self.sequences for volume in sequence]
        sets = list_rt_objects(self.user, patient=patient, kind=RtKind.STRUCTURES, usable=True)
        self.drawn_on = {volume.id for one in sets for volume in one.volumes.all()}
        # Fewer slices come first, so that a patient's cine is offered for tracking before their 4DCT.
        best = min(volumes, key=lambda volume: (volume.id not in self.drawn_on, volume.shape[0]), default=None)
        self.chosen = self.choose("reference", volumes, "Choose the reference.", best)
        # A contour on a lone slice has no thickness, and so no volume.
        solid = bool(self.chosen and self.chosen.shape[0] > 1)
        self.offered = list(list_structures(self.user, volume=self.chosen, with_volume=solid)) if self.chosen else []
        targets = [one for one in self.offered if one.interpreted_type in ("GTV", "CTV", "PTV")]
        self.ticked = self.tick("structures", self.offered, initially=targets or self.offered[:8])

    def takes(self, sequence: list[Volume]) -> bool:
        return sequence[0].shape[0] > 1 and len(sequence) <= MOST_PHASES

    def arguments(self) -> dict[str, Any]:
        return {"reference": self.chosen, "structures": self.ticked}


class CineForm(SequenceForm):
    frame_ms = forms.FloatField(
        label="Time between frames (ms)", required=False, help_text="Only if the files do not give their times."
    )

    def __init__(self, request: Request, patient: Patient) -> None:
        super().__init__(request, patient)
        self.models = {str(model.id): model for model in list_usable(self.user, MotionTraining.name, patient)}
        choices = [("", "This patient's own first frames (default)"), *((k, m.label) for k, m in self.models.items())]
        self.fields["model"] = forms.ChoiceField(choices=choices, required=False, label="Encoder")

    def takes(self, sequence: list[Volume]) -> bool:
        return True

    def arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        return super().arguments() | {"model": self.models.get(given["model"]), "frame_ms": given["frame_ms"]}


class TrackingSettingsForm(SettingsForm):
    def __init__(self, request: Request) -> None:
        super().__init__(posted(request), Tracking)
        for name, label in LABELS.items():
            self.fields[name].label = label


class TraceForm(forms.Form):
    file = forms.FileField(
        label="Marker trace", help_text="A CSV file with headings such as time (ms), x, y, z, in mm."
    )
