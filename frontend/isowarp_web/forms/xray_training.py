"""The CTs and the real X-rays that an X-ray model is trained on."""

from itertools import islice

from django import forms

from isowarp.errors import InputError
from isowarp.io.dicom.header import XRAY_MODALITIES
from isowarp.settings.xray import MOST_TRAINING_XRAYS, XrayTraining
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.searching import matching_words
from isowarp_platform.xrays.models import XRay
from isowarp_platform.xrays.selectors import list_xrays
from isowarp_platform.xrays.training import request_xray_training
from isowarp_web.forms.trainings import Samples, VolumeTrainingForm


class XrayTrainingForm(VolumeTrainingForm):
    kind, page, only_modality = XrayTraining, "isowarp/models/new_xray.html", "CT"

    xrays = forms.ChoiceField(
        label="Real X-rays to adapt to",
        choices=[("", "None"), *((one, f"The department's {one} images") for one in XRAY_MODALITIES)],
        required=False,
        help_text=f"The newest {MOST_TRAINING_XRAYS:,}, but for planned DRRs and the validation patients'. "
        "They need no CT and no geometry.",
    )
    xray_words = forms.CharField(
        label="X-rays' series description",
        required=False,
        max_length=200,
        help_text="Such as kV, to leave portal images out.",
    )

    def submit(self) -> ModelVersion:
        given = self.arguments()
        return request_xray_training(user=self.user, xrays=self._xrays(given["validation"]), **given)

    def _xrays(self, validation: Samples) -> list[XRay]:
        if not (modality := self.cleaned_data["xrays"]):
            return []
        found = list_xrays(self.user).filter(
            matching_words(self.cleaned_data["xray_words"], "series__description"),
            series__modality=modality,
            series__study__patient__department=self.department,
        )
        found = found.exclude(series__study__patient__in=[ct.patient_id for (ct,) in validation])
        if not (real := list(islice((xray for xray in found.iterator() if not xray.is_drr), MOST_TRAINING_XRAYS))):
            raise InputError("No such X-rays are left to adapt to; choose others, or None.")
        return real
