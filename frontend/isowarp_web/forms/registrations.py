"""A new registration, whose settings come from `isowarp.settings.METHODS`, and the import of a REG."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict

from isowarp.settings import METHODS, Deformable, Method, Option
from isowarp.settings.named import Multiresolution
from isowarp_platform.patients.models import Volume
from isowarp_web.forms.pairs import USES, PairForm
from isowarp_web.views.requests import Request, posted
from isowarp_web.wording import in_words


def field_for(option: Option) -> forms.Field:
    common: dict[str, Any] = {
        "label": option.label,
        "help_text": option.help,
        "initial": option.default,
        "required": False,
    }
    if option.choices:
        return forms.ChoiceField(choices=[(choice, in_words(choice)) for choice in option.choices], **common)
    if option.kind is bool:
        return forms.BooleanField(**common)
    if option.kind is str:
        return forms.CharField(**common)
    if option.limits:
        common["min_value"], common["max_value"] = option.limits
    return forms.IntegerField(**common) if option.kind is int else forms.FloatField(**common)


class SettingsForm(forms.Form):
    """One method's settings. One left blank takes its default."""

    def __init__(self, data: QueryDict | None, method: type[Method]) -> None:
        super().__init__(data, prefix=method.name)
        self.method = {"name": method.name, "label": method.label, "summary": method.summary()}
        self.group = "From the literature" if issubclass(method, Multiresolution) else "Automatic"
        self.fields.update({option.name: field_for(option) for option in method.options()})

    def record(self) -> dict[str, object]:
        given = {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}
        return {"name": self.method["name"], **given}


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
