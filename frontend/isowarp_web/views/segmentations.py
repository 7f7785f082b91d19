"""Asking for an atlas segmentation, and reviewing it."""

from functools import partial
from statistics import fmean
from typing import Any
from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET

from isowarp_platform.atlases import opinions
from isowarp_platform.atlases.models import Segmentation
from isowarp_platform.atlases.selectors import get_segmentation, list_libraries
from isowarp_platform.atlases.services import request_segmentation
from isowarp_platform.audit.services import record_view
from isowarp_platform.results.models import Result
from isowarp_web.forms.atlases import SegmentationForm
from isowarp_web.overlays import Entry, Overlays
from isowarp_web.views.requests import Request, patient_to_work_on, showing_refusal
from isowarp_web.views.results import review

ATLAS_COLOUR = "#e6e6e6"
"""Structures that were drawn on the image are dashed too, and keep their own colours."""


def new_segmentation(request: Request, patient_id: UUID) -> HttpResponse:
    patient = patient_to_work_on(request, patient_id)
    form = SegmentationForm(request, patient)
    if form.is_valid():
        with showing_refusal(request, form):
            return redirect("segmentation", request_segmentation(user=request.user, **form.arguments()).id)
    return render(request, "isowarp/atlases/new_segmentation.html", {"patient": patient, "form": form})


def segmentation(request: Request, segmentation_id: UUID) -> HttpResponse:
    found = get_segmentation(request.user, segmentation_id)
    return review(request, found, partial(_describe, request, found))


@require_GET
def atlas_contours(request: Request, segmentation_id: UUID, atlas_number: int) -> HttpResponse:
    result = get_segmentation(request.user, segmentation_id).result
    if not result or (contours := opinions.opinion_contours(result.viewer_folder, atlas_number)) is None:
        raise Http404
    record_view(user=request.user, patient=result.patient, subject=result)
    return HttpResponse(contours, content_type="application/json")


def _describe(request: Request, segmentation: Segmentation, result: Result) -> dict[str, Any]:
    details = result.details
    compared = {entry["structure_id"] for entry in details["comparisons"]}
    overlays = Overlays.on(request.user, segmentation.volume, lambda structure: str(structure.id) in compared)
    overlays.doses.clear()  # they lie over the volume's own scene, and this one has the uncertainty instead
    drawn_sets = len(overlays.structure_sets)
    overlays.add_propagated(result)
    overlays.structure_sets[0]["label"] = "Fused"
    atlases = [_atlas_set(segmentation, result, name) for name in details["atlases"]]
    overlays.structure_sets += (atlases := sorted(atlases, key=lambda entry: -entry["weight"]))
    return overlays.context(result.viewer_folder, reverse("result_slice", args=[result.id])) | {
        "atlases": atlases,
        "left_out": sorted(details["left_out"].items(), key=lambda entry: details["numbers"][entry[0]]),
        "drawn_sets": drawn_sets,
        "library_visible": list_libraries(request.user).filter(id=segmentation.version.library_id).exists(),
    }


def _atlas_set(segmentation: Segmentation, result: Result, name: str) -> Entry:
    """One atlas's contours as a structure set, which the viewer fetches only if one of them is switched on."""
    number = result.details["numbers"][name]
    weights = {one["name"]: one["weights"][name] for one in result.details["structures"] if name in one["weights"]}
    weight = fmean(weights.values()) if weights else 0.0
    structures = [
        entry | {"name": f"{entry['name']} · {weights[entry['name']]:.1%}", "colour": ATLAS_COLOUR}
        for entry in opinions.list_opinion(result.viewer_folder, number)
        if entry["name"] in weights
    ]
    return {
        "label": name,
        "caption": f"Weight {weight:.1%}",
        "url": reverse("atlas_contours", args=[segmentation.id, number]),
        "structures": structures,
        "dashed": True,
        "weight": weight,
    }
