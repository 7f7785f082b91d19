"""A new X-ray alignment, and the nudge before it is run again."""

import re
from typing import Any

from django import forms

from isowarp.geometry.couch import PATIENT_POSITIONS
from isowarp.settings.xray import PATIENT_AXES, Locating, XrayTraining
from isowarp_platform.learning.selectors import list_usable
from isowarp_platform.patients.models import Patient
from isowarp_platform.patients.selectors import list_volumes
from isowarp_platform.radiotherapy.models import RtKind
from isowarp_platform.radiotherapy.selectors import list_rt_objects, list_structures
from isowarp_platform.xrays.selectors import list_xrays
from isowarp_platform.xrays.services import CT_MODALITIES
from isowarp_web.forms.choosing import ChoosingForm
from isowarp_web.forms.settings import SettingsForm
from isowarp_web.views.requests import Request, posted

_TARGETS = ("PTV", "CTV", "GTV")
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)"


class LocationForm(ChoosingForm):
    """The plans and the structures on offer are those of the chosen CT."""

    isocentre = forms.CharField(
        label="Isocentre (mm)",
        required=False,
        max_length=100,
        help_text="Its L, P and S in the CT, such as 12.5 -180 40. It overrules the plan and the X-rays.",
    )
    patient_position = forms.ChoiceField(
        choices=[("", "As the plan or the X-rays say"), *((one, one) for one in PATIENT_POSITIONS)], required=False
    )
    stated = forms.CharField(
        label="Geometry that the X-rays lack",
        required=False,
        max_length=2000,
        help_text="With spaces between them, such as PatientSupportAngle=0, or 2:PatientOrientation=A,F for X-ray 2.",
    )

    def __init__(self, request: Request, patient: Patient) -> None:
        super().__init__(request)
        self.cts = list(list_volumes(self.user, patient).filter(modality__in=CT_MODALITIES))
        self.all_xrays = list(list_xrays(self.user, patient))
        plans = list(list_rt_objects(self.user, patient=patient, kind=RtKind.PLAN, usable=True))
        made_on = {plan: set(plan.structure_set.volumes.all()) if plan.structure_set else set() for plan in plans}
        planned = [ct for ct in self.cts if any(ct in volumes for volumes in made_on.values())]
        self.chosen_ct = self.choose("ct", self.cts, "Choose the CT.", next(iter(planned or self.cts), None))
        # A plan whose structure set is missing may belong to any CT; the service checks its frame of reference.
        self.plans = {
            str(plan.id): plan for plan, volumes in made_on.items() if self.chosen_ct in volumes or not volumes
        }
        self.offered = list(list_structures(self.user, volume=self.chosen_ct)) if self.chosen_ct else []
        self.regions = {str(one.id): one for one in self.offered if one.volume_cc}
        self.chosen_xrays = self.tick(
            "xrays", self.all_xrays, initially=self.all_xrays if len(self.all_xrays) <= 2 else []
        )
        targets = [one for one in self.offered if one.interpreted_type in _TARGETS]
        self.ticked = self.tick("structures", self.offered, initially=targets)
        self.fields["plan"] = forms.ChoiceField(
            choices=[("", "None"), *((key, plan.label) for key, plan in self.plans.items())],
            initial=next(iter(self.plans)) if len(self.plans) == 1 else "",
            required=False,
            help_text="It gives the isocentre and the patient position.",
        )
        self.fields["region"] = forms.ChoiceField(
            label="Bone to match",
            choices=[("", "All that the X-rays show"), *((key, one.label) for key, one in self.regions.items())],
            required=False,
            help_text="Only the bone inside this structure is matched.",
        )
        self.models = {str(model.id): model for model in list_usable(self.user, XrayTraining.name, patient)}
        self.fields["model"] = forms.ChoiceField(
            label="Trained model",
            choices=[("", "None"), *((key, model.label) for key, model in self.models.items())],
            required=False,
            help_text="Its pose competes with the search's. The verdict and the uncertainty are reached as ever.",
            error_messages={"invalid_choice": "That model can no longer be used for this patient."},
        )
        self.settings = SettingsForm(posted(request), Locating)

    @property
    def placing(self) -> list[forms.BoundField]:
        names = ("plan", "isocentre", "patient_position", "stated", "region")
        return [self[name] for name in names] + [self["model"]] * bool(self.models or self["model"].data)

    def clean_isocentre(self) -> list[float] | None:
        """A comma is a decimal mark where spaces or semicolons part the numbers, and parts them otherwise."""
        typed = self.cleaned_data["isocentre"].replace("−", "-").strip("()[] ")
        if not typed:
            return None
        parts = re.split(r"[,;]?\s+|;", typed)
        parts = typed.split(",") if len(parts) == 1 else parts
        if len(parts) != 3 or not all(re.fullmatch(_NUMBER, part) for part in parts):
            raise forms.ValidationError("Give three numbers, with spaces between them.")
        return [float(part.replace(",", ".")) for part in parts]

    def clean(self) -> None:
        if not self.settings.is_valid():
            raise forms.ValidationError("Correct the settings below.")

    def arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        return {
            "ct": self.chosen_ct,
            "xrays": self.chosen_xrays,
            "plan": self.plans.get(given["plan"]),
            "isocentre_mm": given["isocentre"],
            "patient_position": given["patient_position"],
            "stated": given["stated"].split(),
            "region": self.regions.get(given["region"]),
            "model": self.models.get(given["model"]),
            "structures": self.ticked,
            "settings": {name: value for name, value in self.settings.record().items() if name != "name"},
        }


class NudgeForm(forms.Form):
    from_start = forms.BooleanField(required=False, widget=forms.HiddenInput)
    search_widely = forms.BooleanField(required=False)

    def __init__(self, data: Any = None) -> None:
        super().__init__(data, auto_id="nudge_%s")
        for index, name in enumerate(PATIENT_AXES):
            label = f"{name.replace('_', ' ').capitalize()} ({'mm' if index < 3 else '°'})"
            self.fields[name] = forms.FloatField(label=label, initial=0, required=False)

    @property
    def axes(self) -> list[forms.BoundField]:
        return [self[name] for name in PATIENT_AXES]

    def arguments(self) -> dict[str, Any]:
        given = dict(self.cleaned_data)
        return {"nudge": [given.pop(name) or 0.0 for name in PATIENT_AXES], **given}
