from pathlib import Path
from uuid import UUID

from django.db.models import F, QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from isowarp.io.dicom.header import XRAY_MODALITIES
from isowarp_platform.accounts.access import department_ids
from isowarp_platform.accounts.models import User
from isowarp_platform.patients.models import Patient
from isowarp_platform.results.selectors import visible_computations
from isowarp_platform.xrays.models import Location, XRay


def list_xrays(user: User, patient: Patient | None = None) -> QuerySet[XRay]:
    """The newest series first. Those whose file was replaced are left out."""
    found = XRay.objects.filter(
        series__study__patient__department_id__in=department_ids(user),
        series__modality__in=XRAY_MODALITIES,
        series__is_image=True,
        replaced=False,
    )
    found = found.filter(series__study__patient=patient) if patient else found
    newest = (F("series__date").desc(nulls_last=True), "-series__created_at")
    return found.select_related("series__study__patient").order_by(*newest, "created_at", "id")


def get_xrays(user: User, xray_ids: list[UUID]) -> list[XRay]:
    """In the order asked for."""
    found = list_xrays(user).in_bulk(xray_ids)
    if len(found) < len(set(xray_ids)):
        raise Http404
    return [found[xray_id] for xray_id in xray_ids]


def list_locations(user: User, *, patient_id: UUID | None = None, state: str = "") -> QuerySet[Location]:
    """Newest first."""
    found = visible_computations(Location.objects.all(), user, patient_id, state, "")
    return (
        found.select_related("ct__series", "plan", "region", "model")
        .defer("model__curves", "model__card")
        .prefetch_related("views__xray__series")
    )


def get_location(user: User, location_id: UUID) -> Location:
    return get_object_or_404(list_locations(user), id=location_id)


def layer_path(location: Location, name: str) -> Path:
    """One of the files that the review page draws."""
    layers = {path.name: path for path in location.result.viewer_folder.glob("*")} if location.result else {}
    if name not in layers:
        raise Http404
    return layers[name]
