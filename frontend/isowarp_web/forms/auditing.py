"""The filters of the audit trail and the acceptance history. Each field is named after its selector's argument."""

from django import forms

from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.selectors import list_colleagues, list_departments
from isowarp_platform.audit.models import EventKind
from isowarp_platform.history.selectors import OVERRIDE, list_methods
from isowarp_platform.results.models import ProposedVerdict
from isowarp_platform.results.uses import KIND_LABELS
from isowarp_platform.reviews.models import Verdict
from isowarp_platform.tables import Format
from isowarp_web.forms.filters import PatientFilter, any_of, day_field
from isowarp_web.views.requests import Request
from isowarp_web.wording import VERDICTS, in_words


class AuditorsFilter(PatientFilter):
    """A link can name a patient as `?patient=ID`."""

    since = day_field("From")
    until = day_field("To")
    patient_id = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def __init__(self, request: Request) -> None:
        require(request.user, Action.AUDIT)
        super().__init__(request.POST or {"patient_id": request.GET.get("patient")})
        self.user = request.user
        self.people = [(str(member.id), member) for member in list_colleagues(self.user)]
        self.people.sort(key=lambda choice: str(choice[1]).casefold())
        departments = [(str(one.id), one.name) for one in list_departments(self.user, Action.AUDIT)]
        own = self.own_fields() | ({"department_id": any_of(departments, "Department")} if departments[1:] else {})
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
        return {"kind": any_of(kinds, "Event"), "actor_id": any_of(self.people, "User")}


class HistoryFilter(AuditorsFilter):
    def own_fields(self) -> dict[str, forms.Field]:
        return {
            "reviewer_id": any_of(self.people, "Reviewer"),
            "kind": any_of(KIND_LABELS.items(), "Kind"),
            "method": any_of([(method, in_words(method)) for method in list_methods()], "Method"),
            "proposed_verdict": any_of([(one, VERDICTS[one]) for one in ProposedVerdict.values], "Proposed"),
            "verdict": any_of([*Verdict.choices, (OVERRIDE, "Overrides")], "Decision"),
        }
