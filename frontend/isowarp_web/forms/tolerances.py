"""A new version of a department's tolerances, whose fields come from `Tolerances`."""

from typing import Any

from django import forms
from django.http import QueryDict

from isowarp.settings.tolerances import Tolerances
from isowarp_web.forms.settings import field_for


class TolerancesForm(forms.Form):
    supersedes = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, start: Tolerances, version_in_force: int) -> None:
        super().__init__(data, initial={**start.record(), "supersedes": version_in_force})
        for option in Tolerances.options():
            self.fields[option.name] = field_for(option)
            self.fields[option.name].required = option.kind is not bool
        self.fields["reason"] = forms.CharField(label="Reason for the change", help_text="It is kept with the version.")

    def arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        tolerances = Tolerances(**{option.name: given[option.name] for option in Tolerances.options()})
        return {"tolerances": tolerances, "reason": given["reason"], "supersedes": given["supersedes"]}
