"""The viewer's data: raw voxels, which the browser windows and colours, and contours, which it cuts."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from uuid import UUID

from django.http import FileResponse, Http404, HttpResponseBadRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_GET

from isowarp.errors import InputError
from isowarp_platform.audit.services import record_view
from isowarp_platform.patients.models import Volume
from isowarp_platform.patients.selectors import get_volume
from isowarp_platform.radiotherapy.models import RtObject
from isowarp_platform.radiotherapy.selectors import get_rt_object
from isowarp_platform.registrations.selectors import list_registrations
from isowarp_platform.results.models import Result
from isowarp_platform.results.selectors import get_result, list_results
from isowarp_platform.viewing import contours_path, read_slices
from isowarp_web.forms.viewer import SliceForm
from isowarp_web.overlays import dose_folders
from isowarp_web.views.requests import Request


@require_GET
def volume_slice(request: Request, volume_id: UUID) -> HttpResponseBase:
    volume = get_volume(request.user, volume_id)
    record_view(user=request.user, patient=volume.patient, subject=volume)
    return _slice_response(request, volume.viewer_folder, lambda: (volume, None))


@require_GET
def result_slice(request: Request, result_id: UUID) -> HttpResponseBase:
    # Scrolling asks for many slices a second, and preparing the whole row took longer than reading one.
    results = list_results(request.user).prefetch_related(None).select_related(None).select_related("patient")
    result = get_object_or_404(results.only("job_id", "patient__department_id"), id=result_id)
    record_view(user=request.user, patient=result.patient, subject=result)

    def volumes() -> tuple[Volume, Volume]:
        registration = get_object_or_404(list_registrations(request.user).prefetch_related(None), job_id=result.job_id)
        return registration.fixed, registration.moving

    return _slice_response(request, result.viewer_folder, volumes)


@require_GET
def contours(request: Request, structure_set_id: UUID) -> FileResponse:
    return _contours_response(request, get_rt_object(request.user, structure_set_id))


@require_GET
def result_contours(request: Request, result_id: UUID) -> FileResponse:
    return _contours_response(request, get_result(request.user, result_id))


def _slice_response(
    request: Request, folder: Path, volumes: Callable[[], tuple[Volume, Volume | None]]
) -> HttpResponseBase:
    """The fixed and moving `volumes` are looked up only for the channels that need them."""
    form = SliceForm(request.GET)
    if not form.is_valid():
        return HttpResponseBadRequest(form.errors.as_text(), content_type="text/plain")
    fixed, moving = volumes() if form.dose_ids or form.aligned else (None, None)
    doses = dose_folders(request.user, fixed, form.dose_ids) if fixed and form.dose_ids else {}
    moving_folder = moving.viewer_folder if moving else None
    try:
        # Waitress sends a file as it is, where it would first spool a large body to disk.
        return FileResponse(BytesIO(read_slices(folder, **form.cleaned_data, doses=doses, moving=moving_folder)))
    except InputError as error:
        return HttpResponseBadRequest(str(error), content_type="text/plain")


def _contours_response(request: Request, source: RtObject | Result) -> FileResponse:
    path = contours_path(source.viewer_folder)
    if not path.exists():
        raise Http404
    record_view(user=request.user, patient=source.patient, subject=source)
    return FileResponse(path.open("rb"))
