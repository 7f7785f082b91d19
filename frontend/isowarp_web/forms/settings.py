"""Forms whose fields come from a class in `isowarp.settings`."""

from typing import Any

from django import forms
from django.http import QueryDict

from isowarp.settings import Method, Option
from isowarp.settings.named import Multiresolution
from isowarp.settings.schema import Settings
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


class OptionsForm(forms.Form):
    """A setting that is left blank takes its default."""

    def __init__(self, data: QueryDict | None, kind: type[Settings], prefix: str | None = None) -> None:
        super().__init__(data, prefix=prefix)
        self.fields.update({option.name: field_for(option) for option in kind.options()})

    def record(self) -> dict[str, object]:
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}


class SettingsForm(OptionsForm):
    """One method's settings, under its name, since a page may offer several methods."""

    def __init__(self, data: QueryDict | None, method: type[Method]) -> None:
        super().__init__(data, method, prefix=method.name)
        self.method = {"name": method.name, "label": method.label, "summary": method.summary()}
        self.group = "From the literature" if issubclass(method, Multiresolution) else "Automatic"

    def record(self) -> dict[str, object]:
        return {"name": self.method["name"], **super().record()}
