from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from isowarp_platform.jobs.models import JobKind
from isowarp_platform.jobs.selectors import get_job
from isowarp_platform.jobs.services import cancel_job, retry_job
from isowarp_platform.network.selectors import get_sending
from isowarp_platform.notices.services import mark_read
from isowarp_platform.results.computations import computations_of
from isowarp_platform.results.selectors import get_result
from isowarp_platform.worklist import get_worklist, list_waiting, next_case
from isowarp_web.forms.filters import WorklistFilter
from isowarp_web.templatetags.pages import page_url
from isowarp_web.views.requests import Request, computation_page, go_back, showing_refusal

SUBJECT_PAGES: dict[str, str] = {
    JobKind.STAGING: "upload",
    JobKind.CALIBRATION: "study",
    JobKind.TRAINING: "model",
    JobKind.ATLAS_VALIDATION: "atlas_validation",
}
REMEMBERED = ("kind", "verdict", "order")
"""The filters that "next case" follows. A search names a patient, so it is not kept in the session."""


def worklist(request: Request) -> HttpResponse:
    remembered = request.session.get("worklist", {})
    form = WorklistFilter(request.POST or remembered)
    if (
        form.is_valid()
        and (chosen := {key: form.cleaned_data[key] for key in REMEMBERED if form.cleaned_data[key]}) != remembered
    ):
        request.session["worklist"] = chosen
    waiting = computation_page(request, form.apply(list_waiting, request.user), "job_id")
    return render(request, "isowarp/worklist.html", {"work": get_worklist(request.user), "form": form, **waiting})


@require_GET
def open_next(request: Request, result_id: UUID | None = None) -> HttpResponse:
    after = get_result(request.user, result_id) if result_id else None
    if case := next_case(request.user, after, **request.session.get("worklist", {})):
        return redirect(page_url(case.job))
    messages.info(request, f"No {'other ' if after else ''}case on this list waits for your signature.")
    return redirect("worklist")


@require_GET
def open_job(request: Request, job_id: UUID) -> HttpResponse:
    """The page of whatever the job works on, so that a list can link to it without knowing its kind."""
    job = get_job(request.user, job_id)
    mark_read(user=request.user, job=job)
    if job.kind in SUBJECT_PAGES:
        return redirect(SUBJECT_PAGES[job.kind], job.subject_id)
    if job.kind == JobKind.SENDING:
        job = get_sending(request.user, job.subject_id).result.job
    if computations_of([job]):
        return redirect(page_url(job))
    return redirect("job", job.id)


def job(request: Request, job_id: UUID) -> HttpResponse:
    """For work that gives no result of a patient's, such as the import of atlases."""
    return render(request, "isowarp/job.html", {"job": get_job(request.user, job_id)})


@require_POST
def cancel(request: Request, job_id: UUID) -> HttpResponse:
    with showing_refusal(request):
        cancel_job(user=request.user, job=get_job(request.user, job_id))
    return go_back(request)


@require_POST
def retry(request: Request, job_id: UUID) -> HttpResponse:
    with showing_refusal(request):
        retry_job(user=request.user, job=get_job(request.user, job_id))
    return go_back(request)
