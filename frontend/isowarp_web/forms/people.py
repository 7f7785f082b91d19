"""Users, departments and erasure, as an admin fills them in."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.conf import settings
from django.http import QueryDict

from isowarp_platform.accounts.erasing import Ground
from isowarp_platform.accounts.models import MAX_RETENTION_YEARS, Department, Role, User
from isowarp_platform.patients.models import Patient
from isowarp_web.forms.filters import Filter, any_of, search_field

ROLE_RIGHTS = {
    Role.UPLOADER: "Uploads, registers and downloads",
    Role.REVIEWER: "Registers, accepts and rejects",
    Role.AUDITOR: "Reads the history and the trail",
    Role.ADMIN: "All but signing; manages and erases",
}


class UserFilter(Filter):
    search = search_field("Name")
    role = any_of(Role.choices)
    active = forms.NullBooleanField(
        label="State", widget=forms.Select(choices=[("", "Any"), ("true", "Active"), ("false", "Deactivated")])
    )

    def __init__(self, data: QueryDict, departments: list[Department]) -> None:
        super().__init__(data)
        if departments[1:]:
            self.fields["department_id"] = any_of([(str(one.id), one.name) for one in departments], "Department")


class UserForm(forms.Form):
    """For a `member`, or for a new user. Details are left out for someone who also belongs to others' departments."""

    username = forms.CharField(max_length=150, widget=forms.TextInput({"autocomplete": "off"}))
    full_name = forms.CharField(max_length=150, required=False, help_text="Shown beside their decisions.")
    sso_name = forms.CharField(label="Name at the identity provider", max_length=254, required=False)

    def __init__(
        self, data: QueryDict | None, departments: Iterable[Department], member: User | None, *, details: bool = True
    ) -> None:
        super().__init__(data, initial={name: getattr(member, name) for name in self.base_fields} if member else {})
        offered = {"username": not member, "full_name": details, "sso_name": details and settings.OIDC}
        self.fields = {name: field for name, field in self.fields.items() if offered[name]}
        if details and settings.OIDC:
            self.fields["sso_name"].help_text = f"Their {settings.OIDC.claim} there. Empty for a password only."
        self.details = [self[name] for name in self.fields]
        self.departments = {f"roles-{department.id}": department for department in departments}
        held = list(member.memberships.all()) if member else []
        for name, department in self.departments.items():
            initial = [one.role for one in held if one.department_id == department.id]
            self.fields[name] = forms.MultipleChoiceField(choices=Role.choices, required=False, initial=initial)

    @property
    def role_tables(self) -> list[tuple[forms.BoundField, Department]]:
        return [(self[name], department) for name, department in self.departments.items()]

    @property
    def roles(self) -> dict[Department, list[Role]]:
        return {one: [Role(role) for role in self.cleaned_data[name]] for name, one in self.departments.items()}


class NewDepartmentForm(forms.Form):
    name = forms.CharField(label="New department", max_length=100, help_text="You become its first admin.")


class DepartmentForm(forms.Form):
    name = forms.CharField(max_length=100)
    retention_years = forms.IntegerField(
        label="Retention period (years)",
        min_value=0,
        max_value=MAX_RETENTION_YEARS,
        help_text="No patient can be erased until this long after the last addition to their record. 0 sets no period.",
    )


class ErasureForm(forms.Form):
    ground = forms.ChoiceField(label="Why", choices=[("", "Choose…"), *Ground.choices])
    confirmation = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, data: QueryDict | None, patient: Patient) -> None:
        super().__init__(data)
        self.expected = patient.dicom_id.strip() or "erase"
        asked = "the patient's ID" if patient.dicom_id.strip() else "the word “erase”"
        self.fields["confirmation"].label = f"To confirm, type {asked}"

    def clean_confirmation(self) -> Any:
        if self.cleaned_data["confirmation"] != self.expected:
            raise forms.ValidationError("That does not match, so nothing was erased.")
        return self.cleaned_data["confirmation"]
