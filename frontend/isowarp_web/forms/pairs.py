"""A fixed and a moving volume, and the optional guidance for them."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from isowarp.errors import InputError
from isowarp.geometry import Landmarks
from isowarp_platform.patients.models import Volume
from isowarp_platform.radiotherapy.models import RtKind, Structure
from isowarp_platform.radiotherapy.selectors import list_rt_objects, list_structures
from isowarp_platform.registrations.guidance import Guidance, read_landmark_files
from isowarp_web.forms.choosing import ChoosingForm
from isowarp_web.forms.needs import NeedsForm
from isowarp_web.views.requests import Request

USES = {"guide": "Guide", "check": "Score only"}
ERROR_ONLY = "error"
STALE = "A chosen structure or dose is not on these series; check the guidance, and try again."


def _select(choices: list[Any], label: str, initial: object = None) -> forms.ChoiceField:
    widget, errors = forms.Select({"aria-label": label}), {"invalid_choice": STALE}
    return forms.ChoiceField(choices=choices, required=False, initial=initial, widget=widget, error_messages=errors)


def _by_set(structures: list[Structure]) -> list[Any]:
    sets = dict.fromkeys(structure.structure_set for structure in structures)
    return [(one.label, [(str(s.id), s.label) for s in structures if s.structure_set == one]) for one in sets]


class PairForm(ChoosingForm, NeedsForm):
    uses = USES
    space = forms.ChoiceField(
        label="Coordinates",
        choices=[("", "As the files say, or else LPS"), ("LPS", "LPS"), ("RAS", "RAS")],
        required=False,
    )

    def __init__(self, request: Request, volumes: QuerySet[Volume]) -> None:
        super().__init__(request)
        self.volumes = list(volumes)
        fixed, moving = (None, None) if request.GET else self.obvious_pair()
        self.fixed_volume = self.choose("fixed", self.volumes, "Choose the fixed series.", fixed)
        self.moving_volume = self.choose("moving", self.volumes, "Choose the moving series.", moving)
        self.ours, self.theirs = (
            list(list_structures(self.user, volume=volume, with_volume=True)) if volume else []
            for volume in (self.fixed_volume, self.moving_volume)
        )
        self.fields["region"] = _select([("", "The whole body"), *_by_set(self.ours)], "Region of interest")
        self.doses = {
            str(dose.id): (dose, f"{dose.label} · on the {role} series")
            for role, volume in (("fixed", self.fixed_volume), ("moving", self.moving_volume))
            if volume
            for dose in list_rt_objects(self.user, volume=volume, kind=RtKind.DOSE, usable=True)
        }
        doses = [(key, label) for key, (_, label) in self.doses.items()]
        self.fields["dose"] = _select([("", "The series' own, if it has just one"), *doses], "Dose")
        namesakes = {structure.name.casefold(): structure.id for structure in self.theirs}
        self.listed = sorted(self.ours, key=lambda one: one.name.casefold() not in namesakes)
        partners = [("", "Choose…"), *_by_set(self.theirs)]
        uses = [("", "Not used"), *(self.uses.items() if self.theirs else ()), (ERROR_ONLY, "Error inside it")]
        for one in self.listed:
            self.fields[f"use-{one.id}"] = _select(uses, f"Use of {one.label}")
            namesake = namesakes.get(one.name.casefold())
            self.fields[f"with-{one.id}"] = _select(partners, f"Partner of {one.label}", namesake)
        for use in self.uses:
            for role in ("fixed", "moving"):
                widget = forms.FileInput({"aria-label": f"{self.uses[use]}: {role} landmarks"})
                self.fields[f"{use}-{role}"] = forms.FileField(required=False, widget=widget)

    def obvious_pair(self) -> tuple[Volume | None, Volume | None]:
        return None, None

    def pair_rows(self) -> list[dict[str, Any]]:
        return [{"structure": s, "use": self[f"use-{s.id}"], "partner": self[f"with-{s.id}"]} for s in self.listed]

    def landmark_rows(self) -> list[dict[str, Any]]:
        return [
            {"use": label, "files": [self[f"{use}-fixed"], self[f"{use}-moving"]]} for use, label in self.uses.items()
        ]

    def arguments(self) -> dict[str, Any]:
        """Raises InputError for guidance that cannot be read."""
        if any(name.startswith("use-") and value and name not in self.fields for name, value in self.data.items()):
            raise InputError(STALE)
        region = next((one for one in self.ours if str(one.id) == self.cleaned_data["region"]), None)
        dose = self.doses[self.cleaned_data["dose"]][0] if self.cleaned_data["dose"] else None
        single = [one for one in self.listed if self.cleaned_data[f"use-{one.id}"] == ERROR_ONLY]
        guides, checks = ((self._pairs(use), self._landmarks(use)) for use in USES)
        return {
            "fixed": self.fixed_volume,
            "moving": self.moving_volume,
            "guidance": Guidance(region, *guides, *checks, dose, error_structures=single),
            **{name: self.cleaned_data[name] for name in NeedsForm.base_fields},
        }

    def _pairs(self, use: str) -> list[tuple[Structure, Structure]]:
        partners, pairs = {str(structure.id): structure for structure in self.theirs}, []
        for one in self.listed:
            if self.cleaned_data[f"use-{one.id}"] == use:
                if not (partner := partners.get(self.cleaned_data[f"with-{one.id}"])):
                    raise InputError(f"Choose the moving structure that matches “{one.label}”.")
                pairs.append((one, partner))
        return pairs

    def _landmarks(self, use: str) -> Landmarks | None:
        files = filter(None, (self.cleaned_data.get(f"{use}-{role}") for role in ("fixed", "moving")))
        return read_landmark_files(list(files), space=self.cleaned_data["space"] or None)
