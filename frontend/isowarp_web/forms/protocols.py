"""A protocol. The form's `steps` are the argument of its services."""

from dataclasses import asdict, fields

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict

from isowarp.settings import METHODS, Deformable
from isowarp_platform.accounts.models import Department
from isowarp_platform.protocols.models import ArrivingRole, Protocol
from isowarp_platform.protocols.services import Steps
from isowarp_web.forms.needs import NeedsForm

MODALITIES = ("CT", "CBCT", "MR", "PT")
WORDS = "Words that must all occur in the series' description, in any case. Leave it empty to take any."


def _modality(label: str) -> forms.CharField:
    widget = forms.TextInput({"list": "modalities", "autocomplete": "off"})
    return forms.CharField(label=label, max_length=16, widget=widget, help_text="As the patient's page shows it.")


class ProtocolForm(NeedsForm):
    name = forms.CharField(max_length=100)
    active = forms.BooleanField(
        required=False, help_text="Series that arrive while it is paused are not taken up later."
    )
    arriving_modality = _modality("New series' modality")
    arriving_words = forms.CharField(label="New series' words", max_length=200, required=False, help_text=WORDS)
    reference_modality = _modality("Reference's modality")
    reference_words = forms.CharField(label="Reference's words", max_length=200, required=False, help_text=WORDS)
    arriving_role = forms.ChoiceField(
        label="The new series is",
        choices=[(role, role.capitalize()) for role in ArrivingRole.values],
        help_text="Fixed brings the reference onto it. Moving brings it onto the reference.",
    )
    method = forms.ChoiceField(choices=[(name, method.label) for name, method in METHODS.items()])
    region = forms.CharField(
        max_length=200, required=False, help_text="A structure of the fixed image, by name. Empty for the whole body."
    )
    propagate = forms.BooleanField(
        label="Propagate contours", required=False, help_text="From the reference's latest structure set."
    )
    structures = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 3}), help_text="One name on each line. Empty for all."
    )

    def __init__(self, data: QueryDict | None, protocol: Protocol | None, departments: QuerySet[Department]) -> None:
        self.protocol = protocol
        if protocol:
            initial = {field.name: getattr(protocol, field.name) for field in fields(Steps)}
        else:
            initial = asdict(Steps("", "CBCT", "CT", method={"name": Deformable.name}))
        initial |= {"method": initial["method"]["name"], "structures": "\n".join(initial["structures"])}
        super().__init__(data, initial=initial)
        if not protocol:
            only = departments[0] if len(departments) == 1 else None
            self.fields["department"] = forms.ModelChoiceField(departments, initial=only, empty_label="Choose…")

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        names = {
            "Protocol": ("name", "department", "active"),
            "When a series like this arrives": ("arriving_modality", "arriving_words"),
            "Take the latest earlier series like this as its reference": ("reference_modality", "reference_words"),
            "Register them, and check the result": ("arriving_role", "method", "region", "intended_use", "accuracy_mm"),
            "Then": ("propagate", "structures"),
        }
        return [(heading, [self[name] for name in group if name in self.fields]) for heading, group in names.items()]

    def steps(self) -> Steps:
        """A method whose settings were given through the API keeps them, unless another method is chosen."""
        given = {name: value for name, value in self.cleaned_data.items() if name != "department"}
        kept = self.protocol and self.protocol.method["name"] == given["method"]
        given["method"] = self.protocol.method if self.protocol and kept else {"name": given["method"]}
        given["structures"] = given["structures"].splitlines()
        return Steps(**given)
