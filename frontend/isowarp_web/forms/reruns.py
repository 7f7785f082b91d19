"""A re-run, with the landmarks and the alignment that a person made in the viewer."""

from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import TypeAdapter, ValidationError

from isowarp.errors import InputError
from isowarp.settings import METHODS, Deformable
from isowarp_platform.registrations.guidance import landmarks_of
from isowarp_platform.registrations.models import Registration
from isowarp_platform.viewing.aligning import rigid_from_rows

PAIRS = TypeAdapter(list[tuple[float, float, float, float, float, float]])
NUMBERS = TypeAdapter(list[float])


class RerunForm(forms.Form):
    use = forms.ChoiceField(
        label="Landmarks",
        choices=[("landmarks", "Guide the registration"), ("check_landmarks", "Only score it")],
    )
    landmarks = forms.CharField(widget=forms.HiddenInput)
    """JSON, as `Guidance.record()` has them."""
    alignment = forms.CharField(widget=forms.HiddenInput)
    """A JSON list of no numbers, or of twelve."""

    def __init__(self, data: QueryDict | None, earlier: Registration) -> None:
        super().__init__(data, auto_id="rerun-%s")
        same = "Measure the same REG again" if earlier.imported_from else "Same method and settings"
        others = [(name, method.label) for name, method in METHODS.items() if name != earlier.method["name"]]
        first = Deformable.name if earlier.imported_from else ""
        self.fields["method"] = forms.ChoiceField(choices=[("", same), *others], required=False, initial=first)

    def arguments(self) -> dict[str, Any]:
        """Raises InputError for a form that the viewer did not fill."""
        damaged = InputError("The landmarks or the alignment did not arrive whole; reload the page, and try again.")
        if not self.is_valid():
            raise damaged
        given = self.cleaned_data
        try:
            pairs, numbers = PAIRS.validate_json(given["landmarks"]), NUMBERS.validate_json(given["alignment"])
        except ValidationError:
            raise damaged from None
        return {
            "method": {"name": given["method"]} if given["method"] else None,
            given["use"]: landmarks_of(pairs),
            "initial": rigid_from_rows(numbers) if numbers else None,
        }
