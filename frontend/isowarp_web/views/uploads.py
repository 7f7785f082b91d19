"""The browser sends the files themselves through the REST API."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.selectors import list_departments
from isowarp_platform.patients.selectors import get_conflict, get_upload, list_conflicts, list_uploads, upload_report
from isowarp_platform.patients.services import resolve_conflict
from isowarp_web.forms.filters import UploadFilter
from isowarp_web.views.requests import Request, page_of, showing_refusal


def new_upload(request: Request) -> HttpResponse:
    require(request.user, Action.UPLOAD)
    form = UploadFilter(request.POST)
    context = {
        "form": form,
        "departments": list_departments(request.user, Action.UPLOAD),
        "page": page_of(request, form.apply(list_uploads, request.user)),
        "in_conflict": set(list_conflicts(request.user, unresolved=True).values_list("upload_id", flat=True)),
    }
    return render(request, "isowarp/new_upload.html", context)


def upload(request: Request, upload_id: UUID) -> HttpResponse:
    upload = get_upload(request.user, upload_id)
    report = upload_report(request.user, upload)
    context = {"upload": upload, "report": report, "page": page_of(request, report.set_aside)}
    return render(request, "isowarp/upload.html", context)


@require_POST
def resolve(request: Request, conflict_id: UUID) -> HttpResponse:
    conflict = get_conflict(request.user, conflict_id)
    with showing_refusal(request):
        resolve_conflict(user=request.user, conflict=conflict, resolution=request.POST.get("resolution", ""))
    return redirect("upload", conflict.upload_id)
