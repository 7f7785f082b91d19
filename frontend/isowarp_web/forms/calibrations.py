"""A new calibration study, and the choice of an operating point."""

from collections.abc import Sequence
from typing import Any

from django import forms

from isowarp.settings.study import StudySettings
from isowarp_platform.accounts.access import Action
from isowarp_platform.accounts.selectors import list_departments
from isowarp_platform.calibrations import selectors
from isowarp_web.forms.choosing import ChoosingForm
from isowarp_web.forms.settings import OptionsForm
from isowarp_web.views.requests import Request, posted

OFFERED_PATIENTS = 10


class StudyForm(ChoosingForm):
    """The department, the modality and the structure's name decide which patients are on offer."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.departments = list(list_departments(self.user, Action.MANAGE))
        first = self.departments[0]
        self.department = self.choose("department", self.departments, "Choose a department.", first) or first
        self.modalities = selectors.modalities(self.user, self.department)
        self.modality = self._one_of("modality", self.modalities)
        self.structure_names = selectors.structure_names(self.user, self.department, self.modality)
        self.structure_name = self._one_of("structure", [*self.structure_names, ""])
        self.scans = selectors.candidate_scans(self.user, self.department, self.modality, self.structure_name)
        volumes = [volume for volume, _ in self.scans]
        self.ticked = self.tick("volumes", volumes, initially=volumes[:OFFERED_PATIENTS])
        self.fields["volumes"].error_messages["invalid_choice"] = "A chosen scan is no longer on offer; check the list."
        self.settings = OptionsForm(posted(request), StudySettings)

    def _one_of(self, name: str, offered: Sequence[str]) -> str:
        self.fields[name] = forms.ChoiceField(choices=[(one, one) for one in offered], required=False)
        asked = self.asked.get(name)
        return asked if asked in offered and asked is not None else next(iter(offered), "")

    def is_valid(self) -> bool:
        return super().is_valid() and self.settings.is_valid()

    def arguments(self) -> dict[str, Any]:
        return {
            "department": self.department,
            "scans": [scan for scan in self.scans if scan[0] in self.ticked],
            "settings": self.settings.record(),
        }


class OperatingPointForm(forms.Form):
    cases = forms.CharField()
    point = forms.RegexField(r"^\w+:[0-9]{1,3}$")

    def arguments(self) -> dict[str, Any]:
        criterion, percent = self.cleaned_data["point"].split(":")
        return {"cases": self.cleaned_data["cases"], "criterion": criterion, "sensitivity_percent": int(percent)}
