"""A new registration, and the import of a REG."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict

from isowarp.settings import METHODS, Deformable
from isowarp.settings.learned import Learned, RegistrationTraining
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.selectors import list_usable
from isowarp_platform.patients.models import Patient, Volume
from isowarp_web.forms.pairs import USES, PairForm
from isowarp_web.forms.settings import SettingsForm
from isowarp_web.views.requests import Request, posted


class LearnedForm(SettingsForm):
    def __init__(self, data: QueryDict | None, models: list[ModelVersion]) -> None:
        super().__init__(data, Learned)
        self.group, self.models = "Trained in the department", {str(model.id): model for model in models}
        self.fields["model"] = forms.ChoiceField(
            choices=[(key, model.label) for key, model in self.models.items()],
            error_messages={"invalid_choice": "That model can no longer be used for this patient."},
        )
        self.order_fields(["model"])

    def record(self) -> dict[str, object]:
        return {name: value for name, value in super().record().items() if name != "model"}


class RegistrationForm(PairForm):
    def __init__(self, request: Request, volumes: QuerySet[Volume], patient: Patient) -> None:
        super().__init__(request, volumes)
        self.chosen = self.data.get("method") or Deformable.name

        def data_of(name: str) -> QueryDict | None:
            return posted(request) if name == self.chosen else None

        self.settings = {name: SettingsForm(data_of(name), method) for name, method in METHODS.items()}
        self.learned = LearnedForm(data_of(Learned.name), list_usable(self.user, RegistrationTraining.name, patient))
        if self.learned.models or self.learned.is_bound:
            self.settings[Learned.name] = self.learned
        self.fields["method"] = forms.ChoiceField(choices=[(name, name) for name in self.settings], required=False)

    def obvious_pair(self) -> tuple[Volume | None, Volume | None]:
        """With only two, the planning CT or else the earlier scan is offered as the fixed one."""
        if len(self.volumes) != 2:
            return None, None
        fixed, moving = sorted(self.volumes, key=lambda volume: volume.modality != "CT")
        return fixed, moving

    def clean_method(self) -> dict[str, object]:
        settings = self.settings[self.chosen]
        if not settings.is_valid():
            raise forms.ValidationError("Correct the method's settings below.")
        return settings.record()

    def arguments(self) -> dict[str, Any]:
        model = self.learned.models[self.learned.cleaned_data["model"]] if self.learned.is_bound else None
        return super().arguments() | {"method": self.cleaned_data["method"], "model": model}


class ImportForm(PairForm):
    """Another system's REG can be scored but not guided. No roles are offered, since a wrong guess would invert it."""

    uses = {"check": USES["check"]}
