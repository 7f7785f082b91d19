"""Atlas libraries, their names, and requests to segment with them."""

from typing import Any

from django import forms
from django.http import QueryDict

from isowarp.settings.segmentation import FUSION_LABELS, MultiAtlas
from isowarp_platform.accounts.access import Action
from isowarp_platform.accounts.models import Department
from isowarp_platform.accounts.selectors import list_departments
from isowarp_platform.atlases.models import MAX_NAME_LENGTH, Library
from isowarp_platform.atlases.selectors import Spelling, list_versions, usable_in
from isowarp_platform.patients.models import Patient
from isowarp_platform.patients.selectors import list_volumes
from isowarp_platform.radiotherapy.selectors import list_structures
from isowarp_web.forms.choosing import ChoosingForm
from isowarp_web.forms.settings import OptionsForm
from isowarp_web.views.requests import Request, posted

REGISTRATIONS = {"deformable": "Deformable (default)", "bspline": "B-spline", "demons": "Demons", "affine": "None"}


class LibraryForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, help_text="Such as “Male pelvis, CT”.")
    department = forms.ModelChoiceField(Department.objects.none(), empty_label=None)

    def __init__(self, request: Request) -> None:
        super().__init__(request.POST if "name" in request.POST else None)  # The page's search posts here too.
        field: Any = self.fields["department"]
        field.queryset = list_departments(request.user, Action.UPLOAD)


class SettingsForm(OptionsForm):
    def __init__(self, data: QueryDict | None, *, with_fusion: bool = True) -> None:
        super().__init__(data, MultiAtlas)
        fields: dict[str, Any] = self.fields
        fields["fusion"].choices, fields["registration"].choices = FUSION_LABELS.items(), REGISTRATIONS.items()
        if not with_fusion:
            del fields["fusion"]


def posted_names(data: QueryDict, spellings: list[Spelling]) -> dict[str, str]:
    """Each row's field is named by its place in the list."""
    return {one.name: data.get(f"name-{index}", "") for index, one in enumerate(spellings) if f"name-{index}" in data}


class SegmentationForm(ChoosingForm):
    """The address may name the `volume`, and the `version` of a library if that is not its current one."""

    def __init__(self, request: Request, patient: Patient) -> None:
        super().__init__(request)
        self.volumes = list(list_volumes(self.user, patient))
        self.volume = self.choose("volume", self.volumes, "Choose a series.", next(reversed(self.volumes), None))
        usable = list_versions(self.user).filter(library__in=usable_in(patient.department_id), atlas_count__gt=0)
        every = list(usable.select_related("library__department").order_by("library__name", "library_id", "-number"))
        current = {library.current.id for library in {version.library for version in every}}
        self.versions = [version for version in every if version.id in current]
        self.earlier = [version for version in every if version.id not in current]
        self.version = self.choose("version", every, "Choose an atlas library.", next(iter(self.versions), None))
        self.settings = SettingsForm(posted(request))

    def clean(self) -> None:
        if not self.settings.is_valid():
            raise forms.ValidationError("Correct the settings below.")

    def arguments(self) -> dict[str, Any]:
        return {"volume": self.volume, "version": self.version, "settings": self.settings.record()}


class AtlasForm(ChoosingForm):
    def __init__(self, request: Request, patient: Patient) -> None:
        super().__init__(request)
        solid = list_structures(self.user, patient=patient, with_volume=True)
        contoured = set(solid.values_list("structure_set__volumes", flat=True))
        self.volumes = [volume for volume in list_volumes(self.user, patient) if volume.id in contoured]
        self.volume = self.choose("volume", self.volumes, "Choose a series.", next(iter(self.volumes), None))
        self.libraries = list(Library.objects.filter(department_id=patient.department_id))
        self.library = self.choose("library", self.libraries, "Choose a library.", next(iter(self.libraries), None))
        self.offered = list(solid.filter(structure_set__volumes=self.volume)) if self.volume else []
        latest = [one for one in self.offered if one.structure_set_id == self.offered[-1].structure_set_id]
        # The skin would make every registration span the whole scan.
        organs = [one for one in latest if one.interpreted_type not in ("EXTERNAL", "SUPPORT", "BOLUS")]
        self.ticked = self.tick("structures", self.offered, initially=organs)

    def arguments(self) -> dict[str, Any]:
        return {"library": self.library, "volume": self.volume, "structures": self.ticked}
