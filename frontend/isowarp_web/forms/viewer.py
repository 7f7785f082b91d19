from uuid import UUID

from django import forms

from isowarp_platform.viewing import aligning
from isowarp_web.overlays import DOSE_CHANNEL


class SliceForm(forms.Form):
    channels = forms.CharField(max_length=400)
    axis = forms.IntegerField()
    index = forms.IntegerField()
    dose_ids: list[UUID]
    aligned: bool

    def clean_channels(self) -> list[str]:
        names = str(self.cleaned_data["channels"]).split(",")
        doses = [name.removeprefix(DOSE_CHANNEL) for name in names if name.startswith(DOSE_CHANNEL)]
        self.dose_ids = list(map(forms.UUIDField().clean, doses))
        self.aligned = any(name.startswith(aligning.CHANNEL) for name in names)
        return names
