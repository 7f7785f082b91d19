"""The filters above lists. Each field is named after its selector's argument."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from django import forms
from django.db.models import Model, QuerySet

from isowarp_platform.accounts.models import Department, User
from isowarp_platform.jobs.models import JobState
from isowarp_platform.learning.models import Approval
from isowarp_platform.network.models import Destination
from isowarp_platform.notices.models import NoticeKind
from isowarp_platform.patients.selectors import UPLOAD_STATES
from isowarp_platform.protocols.models import RunState
from isowarp_platform.results.uses import KIND_LABELS
from isowarp_web.wording import RESULT_STATES, VERDICTS

Row = TypeVar("Row", bound=Model)


def search_field(placeholder: str) -> forms.CharField:
    widget = forms.SearchInput({"placeholder": placeholder, "autocomplete": "off"})
    return forms.CharField(required=False, max_length=200, widget=widget)


def day_field(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


def any_of(choices: Iterable[tuple[str, Any]], label: str | None = None) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices=[("", "Any"), *choices])


class Filter(forms.Form):
    def apply(self, selector: Callable[..., QuerySet[Row]], user: User) -> QuerySet[Row]:
        """A filter that cannot be read matches nothing, so that a wider list is never taken for the one asked for."""
        return selector(user, **self.cleaned_data) if self.is_valid() else selector(user).none()


class PatientFilter(Filter):
    search = search_field("Patient name or ID")


class PatientListFilter(PatientFilter):
    since = day_field("Added from")
    until = day_field("To")

    def __init__(self, data: Mapping[str, Any], *, departments: Iterable[Department]) -> None:
        super().__init__(data)
        if len(choices := [(str(one.id), one.name) for one in departments]) > 1:
            self.fields["department_id"] = any_of(choices, "Department")


class WorklistFilter(PatientFilter):
    kind = any_of(KIND_LABELS.items())
    verdict = any_of(VERDICTS.items())
    order = forms.ChoiceField(required=False, choices=[("", "Longest wait first"), ("verdict", "Most doubtful first")])


class ResultFilter(PatientFilter):
    kind = any_of(KIND_LABELS.items())
    state = any_of(RESULT_STATES.items())
    verdict = any_of(VERDICTS.items())
    since = day_field("From")
    until = day_field("To")


class UploadFilter(PatientFilter):
    state = any_of((state, state.capitalize()) for state in UPLOAD_STATES)
    since = day_field("From")
    until = day_field("To")


class SendingFilter(PatientFilter):
    state = any_of((state, "Sent" if state == JobState.SUCCEEDED else label) for state, label in JobState.choices)
    since = day_field("From")
    until = day_field("To")

    def __init__(self, data: Mapping[str, Any], *, destinations: Iterable[Destination]) -> None:
        super().__init__(data)
        self.fields["destination_id"] = any_of(((str(one.id), one.name) for one in destinations), "Destination")


class NoticeFilter(PatientFilter):
    kind = any_of(NoticeKind.choices)
    unread = forms.BooleanField(
        label="Show", required=False, widget=forms.Select(choices=[("False", "All"), ("True", "Unread")])
    )


class CalibrationFilter(Filter):
    search = search_field("Modality or department")


class ModelFilter(Filter):
    search = search_field("Name, kind or department")
    approval = any_of(Approval.choices)


class LibraryFilter(Filter):
    search = search_field("Library or department")


class AtlasFilter(Filter):
    search = search_field("Atlas number, patient or file")


class TokenFilter(Filter):
    search = search_field("Token name")


class RunFilter(PatientFilter):
    protocol = search_field("Protocol name")
    state = any_of(RunState.choices)
