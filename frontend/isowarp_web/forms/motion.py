"""A cine, a 4DCT or a marker trace to work on, and the cines to train a model on."""

from typing import Any

from django import forms

from isowarp.settings.motion import MotionTraining, Tracking
from isowarp_platform.learning.selectors import list_models, why_not_usable
from isowarp_platform.motion.selectors import list_cines
from isowarp_platform.motion.sequences import likely_sequences, sequence_of
from isowarp_platform.patients.models import Patient
from isowarp_platform.patients.selectors import list_volumes
from isowarp_platform.radiotherapy.models import RtKind
from isowarp_platform.radiotherapy.selectors import list_rt_objects, list_structures
from isowarp_web.forms.choosing import ChoosingForm
from isowarp_web.forms.registrations import SettingsForm
from isowarp_web.views.requests import Request, posted

LABELS = {
    "horizon_ms": "Horizon (ms)",
    "startup_s": "Start-up (s)",
    "online": "Online learning",
    "update_ms": "Update interval (ms)",
}
ROLES = [("", "Leave out"), ("training", "Train on it"), ("validation", "Validate on it")]


class SequenceForm(ChoosingForm):
    """A frame or phase, and structures that are drawn on it. The address may name the `reference`."""

    def __init__(self, request: Request, patient: Patient) -> None:
        super().__init__(request)
        self.sequences = likely_sequences(list_volumes(self.user, patient).defer("slices"))
        volumes = [volume for sequence in self.sequences for volume in sequence]
        sets = list_rt_objects(self.user, patient=patient, kind=RtKind.STRUCTURES, usable=True)
        self.drawn_on = {volume.id for one in sets for volume in one.volumes.all()}
        best = min(volumes, key=lambda volume: volume.id not in self.drawn_on, default=None)
        self.chosen = self.choose("reference", volumes, "Choose the reference.", best)
        # A contour on a lone slice has no thickness, and so no volume.
        solid = bool(self.chosen and self.chosen.shape[0] > 1)
        self.offered = list(list_structures(self.user, volume=self.chosen, with_volume=solid)) if self.chosen else []
        targets = [one for one in self.offered if one.interpreted_type in ("GTV", "CTV", "PTV")]
        self.ticked = self.tick("structures", self.offered, initially=targets or self.offered[:8])

    def arguments(self) -> dict[str, Any]:
        return {"reference": self.chosen, "structures": self.ticked}


class CineForm(SequenceForm):
    frame_ms = forms.FloatField(
        label="Time between frames (ms)", required=False, help_text="Only if the files do not give their times."
    )

    def __init__(self, request: Request, patient: Patient) -> None:
        super().__init__(request, patient)
        kind = MotionTraining.name
        self.models = {str(m.id): m for m in list_models(self.user, kind=kind) if not why_not_usable(m, kind, patient)}
        choices = [("", "This patient's own first frames (default)"), *((k, m.label) for k, m in self.models.items())]
        self.fields["model"] = forms.ChoiceField(choices=choices, required=False, label="Encoder")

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


class TrainingForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="A name that is in use gives that model's next version.")

    def __init__(self, request: Request) -> None:
        super().__init__(posted(request))
        self.cines = {f"cine-{frames[0].id}": frames for frames in list_cines(request.user)}
        for key, frames in self.cines.items():
            menu = forms.Select({"aria-label": f"{frames[0].patient.display_name}, {frames[0].series.description}"})
            self.fields[key] = forms.ChoiceField(choices=ROLES, required=False, widget=menu)

    def rows(self) -> list[tuple[Any, ...]]:
        return [(frames[0], len(frames), self[key]) for key, frames in self.cines.items()]

    def arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        chosen = {
            role: [sequence_of(frames[0]).volumes for key, frames in self.cines.items() if given[key] == role]
            for role, _ in ROLES[1:]
        }
        return {"name": given["name"], **chosen}
