"""The data and settings of a training. Each kind of model has a form of its own, with its own template."""

from collections.abc import Sequence
from typing import Any, ClassVar

from django import forms

from isowarp.settings import Method
from isowarp.settings.learned import RegistrationTraining
from isowarp.settings.motion import MotionTraining
from isowarp_platform.accounts.access import Action
from isowarp_platform.accounts.selectors import list_departments
from isowarp_platform.calibrations.selectors import modalities
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.selectors import MOST_OFFERED, list_trainable
from isowarp_platform.learning.services import request_training
from isowarp_platform.motion.selectors import list_cines
from isowarp_platform.motion.sequences import sequence_of
from isowarp_platform.patients.models import Volume
from isowarp_web.forms.choosing import ChoosingForm
from isowarp_web.forms.settings import SettingsForm
from isowarp_web.views.requests import Request, posted

ROLES = [("", "Leave out"), ("training", "Train on it"), ("validation", "Validate on it")]
Samples = Sequence[Sequence[Volume]]


class TrainingForm(ChoosingForm):
    kind: ClassVar[type[Method]]
    page: ClassVar[str]
    """A template that extends `isowarp/models/new.html`."""

    name = forms.CharField(max_length=100, help_text="A name that is in use gives that model's next version.")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.settings = SettingsForm(posted(request), self.kind)

    @classmethod
    def heading(cls) -> str:
        label = cls.kind.label
        return f"New {label.lower() if label[:2].isalpha() else label}"  # "X-ray" keeps its capital

    def is_valid(self) -> bool:
        return super().is_valid() and self.settings.is_valid()

    def samples(self) -> tuple[Samples, Samples]:
        """Those to train on, and those to validate on."""
        raise NotImplementedError

    def arguments(self) -> dict[str, Any]:
        settings, (training, validation) = self.kind.from_record(self.settings.record()), self.samples()
        return {"name": self.cleaned_data["name"], "settings": settings, "training": training, "validation": validation}

    def submit(self) -> ModelVersion:
        return request_training(user=self.user, **self.arguments())


class MotionTrainingForm(TrainingForm):
    kind, page = MotionTraining, "isowarp/models/new_motion.html"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.cines = {f"cine-{frames[0].id}": frames for frames in list_cines(request.user)}
        for key, frames in self.cines.items():
            menu = forms.Select({"aria-label": f"{frames[0].patient.display_name}, {frames[0].series.description}"})
            self.fields[key] = forms.ChoiceField(choices=ROLES, required=False, widget=menu)

    def rows(self) -> list[tuple[Any, ...]]:
        return [(frames[0], len(frames), self[key]) for key, frames in self.cines.items()]

    def samples(self) -> tuple[Samples, Samples]:
        training, validation = (
            [sequence_of(frames[0]).volumes for key, frames in self.cines.items() if self.cleaned_data[key] == role]
            for role, _ in ROLES[1:]
        )
        return training, validation


class VolumeTrainingForm(TrainingForm):
    """Volumes of one department and modality. Whole patients are kept for validation, the newest first."""

    page = "isowarp/models/new_volumes.html"
    only_modality: ClassVar[str] = ""
    most_offered = MOST_OFFERED

    kept = forms.IntegerField(
        label="Patients to validate on",
        min_value=0,
        required=False,
        help_text="The newest of those ticked; by default a fifth. A reviewer then sees whether it beats the default.",
    )

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.departments = list(list_departments(self.user, Action.REGISTER))
        first = self.departments[0]
        self.department = self.choose("department", self.departments, "Choose a department.", first) or first
        self.modalities = [self.only_modality] if self.only_modality else modalities(self.user, self.department)
        asked = self.asked.get("modality", "")
        self.modality = asked if asked in self.modalities else next(iter(self.modalities), "")
        self.words = self.asked.get("words", "")[:200]
        self.scans = list(list_trainable(self.user, self.department, self.modality, self.words))
        self.ticked = self.tick("volumes", self.scans, initially=self.scans)
        self.fields["volumes"].error_messages["invalid_choice"] = "A chosen scan is no longer on offer; check the list."

    def samples(self) -> tuple[Samples, Samples]:
        patients, count = list(dict.fromkeys(volume.patient_id for volume in self.ticked)), self.cleaned_data["kept"]
        kept = set(patients[: round(len(patients) / 5) if count is None else count])
        training, validation = ([[v] for v in self.ticked if (v.patient_id in kept) == role] for role in (False, True))
        return training, validation


class RegistrationTrainingForm(VolumeTrainingForm):
    kind = RegistrationTraining
