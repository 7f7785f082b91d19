"""The filters of the audit trail and the acceptance history. Each field is named after its selector's argument."""

from collections.abc import Iterable
from typing import Any

from django import forms

from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.selectors import list_colleagues, list_departments
from isowarp_platform.audit.models import EventKind
from isowarp_platform.history.selectors import OVERRIDE, list_methods
from isowarp_platform.results.models import ProposedVerdict
from isowarp_platform.results.uses import KIND_LABELS
from isowarp_platform.reviews.models import Verdict
from isowarp_platform.tables import Format
from isowarp_web.forms.filters import PatientFilter
from isowarp_web.views.requests import Request
from isowarp_web.wording import in_words


def any_of(label: str, choices: Iterable[tuple[Any, Any]]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices=[("", "Any"), *choices])


def _day(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


class AuditorsFilter(PatientFilter):
    """A link can name a patient as `?patient=ID`."""

    since = _day("From")
    until = _day("To")
    patient_id = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def __init__(self, request: Request) -> None:
        require(request.user, Action.AUDIT)
        super().__init__(request.POST or {"patient_id": request.GET.get("patient")})
        self.user = request.user
        self.people = [(member.id, member) for member in list_colleagues(self.user)]
        self.people.sort(key=lambda choice: str(choice[1]).casefold())
        departments = list(list_departments(self.user, Action.AUDIT).values_list("id", "name"))
        own = self.own_fields() | ({"department_id": any_of("Department", departments)} if departments[1:] else {})
        self.fields |= own
        self.order_fields(["search", *own])

    def own_fields(self) -> dict[str, forms.Field]:
        raise NotImplementedError

    @property
    def format(self) -> Format:
        return Format.JSON if self.data.get("format") == Format.JSON else Format.CSV


class AuditFilter(AuditorsFilter):
    def own_fields(self) -> dict[str, forms.Field]:
        kinds = sorted(EventKind.choices, key=lambda kind: str(kind[1]))
        return {"kind": any_of("Event", kinds), "actor_id": any_of("User", self.people)}


class HistoryFilter(AuditorsFilter):
    def own_fields(self) -> dict[str, forms.Field]:
        return {
            "reviewer_id": any_of("Reviewer", self.people),
            "kind": any_of("Kind", KIND_LABELS.items()),
            "method": any_of("Method", [(method, in_words(method)) for method in list_methods()]),
            "proposed_verdict": any_of("Proposed", ProposedVerdict.choices),
            "verdict": any_of("Decision", [*Verdict.choices, (OVERRIDE, "Overrides")]),
        }
