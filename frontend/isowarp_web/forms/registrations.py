"""A new registration, and the import of a REG."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from isowarp.settings import METHODS, Deformable
from isowarp_platform.patients.models import Volume
from isowarp_web.forms.pairs import USES, PairForm
from isowarp_web.forms.settings import SettingsForm
from isowarp_web.views.requests import Request, posted


class RegistrationForm(PairForm):
    def __init__(self, request: Request, volumes: QuerySet[Volume]) -> None:
        super().__init__(request, volumes)
        self.fields["method"] = forms.ChoiceField(choices=[(name, name) for name in METHODS], required=False)
        self.chosen = self.data.get("method") or Deformable.name
        self.settings = {
            name: SettingsForm(posted(request) if name == self.chosen else None, method)
            for name, method in METHODS.items()
        }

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
        return super().arguments() | {"method": self.cleaned_data["method"]}


class ImportForm(PairForm):
    """Another system's REG can be scored but not guided. No roles are offered, since a wrong guess would invert it."""

    uses = {"check": USES["check"]}
