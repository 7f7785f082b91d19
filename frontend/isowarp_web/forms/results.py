"""What people say about a result of any kind, and a department's rules for that."""

from typing import Any

from django import forms
from django.http import QueryDict

from isowarp_platform.results.models import Result
from isowarp_platform.results.uses import Use, possible_uses
from isowarp_platform.reviews.models import Decision, Level, SecondSignature, Verdict
from isowarp_platform.reviews.terms import MAX_COMMENT_LENGTH, usual_uses


def _words(label: str, placeholder: str) -> forms.CharField:
    widget = forms.Textarea({"rows": 2, "placeholder": placeholder, "aria-label": label})
    return forms.CharField(required=False, max_length=MAX_COMMENT_LENGTH, widget=widget)


class DecisionForm(forms.Form):
    """No level is chosen beforehand, since that is the reviewer's own judgement."""

    verdict = forms.ChoiceField(choices=Verdict)
    comment = _words("Comment", "Comment (needed to reject)")
    supersedes = forms.UUIDField(required=False)
    level = forms.TypedChoiceField(
        choices=[
            ("", "Accuracy level…"),
            *((level, f"{level} · {label}") for level, label in Level.choices if level != Level.UNUSABLE),
        ],
        coerce=int,
        empty_value=None,
        required=False,
        widget=forms.Select({"aria-label": "Accuracy level"}),
    )
    permitted_uses = forms.MultipleChoiceField(required=False)
    override_reason = _words("Reason for accepting", "Reason for accepting against the failing verdict")
    accepted_parts = forms.TypedMultipleChoiceField(coerce=int, required=False)

    def __init__(self, data: QueryDict | None, result: Result, standing: Decision | None) -> None:
        accepted = standing if standing and standing.verdict == Verdict.ACCEPTED else None
        left_out = accepted.rejected_parts if accepted else []
        ticked = [place for place, name in enumerate(result.parts) if name not in left_out]
        uses = accepted.uses if accepted else usual_uses(result)
        super().__init__(data, initial={"permitted_uses": uses, "accepted_parts": ticked})
        self.parts = result.parts
        self.fields["permitted_uses"] = forms.MultipleChoiceField(
            choices=[(use, Use(use).label) for use in possible_uses(result.kind) if use != Use.VIEWING],
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )
        self.fields["accepted_parts"] = forms.TypedMultipleChoiceField(
            choices=list(enumerate(result.parts)),
            coerce=int,
            required=False,
            widget=forms.CheckboxSelectMultiple({"form": "decide"}),
        )

    def clean_level(self) -> int | None:
        level: int | None = self.cleaned_data["level"]
        if level is None and self.data.get("verdict") == Verdict.ACCEPTED:
            raise forms.ValidationError("Choose the accuracy level.")
        return level

    def arguments(self) -> dict[str, Any]:
        """Those of `decide`. The terms count only for an acceptance, and at level 3 the uses do not."""
        given = self.cleaned_data
        if given["verdict"] != Verdict.ACCEPTED:
            return {name: given[name] for name in ("verdict", "comment", "supersedes")}
        return given | {
            "permitted_uses": None if given["level"] == Level.VIEWING_ONLY else given["permitted_uses"],
            "accepted_parts": [self.parts[place] for place in given["accepted_parts"]],
        }


class CountersignForm(forms.Form):
    decision_id = forms.UUIDField()
    comment = _words("Remark", "Remark (optional)")


class CommentForm(forms.Form):
    text = _words("New note", "Write to the others who work on this result")


class PolicyForm(forms.Form):
    second_signature = forms.ChoiceField(
        label="Require a second signature",
        choices=SecondSignature,
        help_text="Until another reviewer has signed, the result stays on the worklist and cannot leave as accepted.",
    )
    self_review = forms.BooleanField(
        label="Allow self-review",
        required=False,
        help_text="A reviewer may then accept a result that they requested themselves.",
    )
