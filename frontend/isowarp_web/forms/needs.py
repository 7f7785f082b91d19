"""What a request says about its purpose. Any form that starts a result can take these fields."""

from django import forms

from isowarp_platform.results.uses import ACCURACY_LIMITS_MM, Use


class NeedsForm(forms.Form):
    intended_use = forms.ChoiceField(
        choices=[("", "Not stated"), *Use.choices], required=False, help_text="The reviewer judges the result for this."
    )
    accuracy_mm = forms.FloatField(
        label="Accuracy needed (mm)",
        required=False,
        min_value=ACCURACY_LIMITS_MM[0],
        max_value=ACCURACY_LIMITS_MM[1],
        help_text="It can only tighten the department's tolerance.",
    )
