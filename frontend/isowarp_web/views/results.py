"""What results of every kind share: their list, their progress, the decision on them and the ways out."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRefresh

from isowarp_platform.accounts.access import Action, require
from isowarp_platform.audit.services import record_view
from isowarp_platform.network.selectors import list_destinations, list_sendings
from isowarp_platform.network.services import request_sending
from isowarp_platform.notices.services import mark_read
from isowarp_platform.results.exporting import download_dicom
from isowarp_platform.results.models import UNACCEPTED, Computation, Result, ReviewState
from isowarp_platform.results.selectors import get_result, list_exports
from isowarp_platform.results.services import download_file
from isowarp_platform.results.standing import descendants
from isowarp_platform.reviews.models import Decision, Verdict
from isowarp_platform.reviews.selectors import list_comments, list_decisions, why_not_signer
from isowarp_platform.reviews.services import add_comment, countersign, decide
from isowarp_platform.reviews.terms import why_not_acceptable
from isowarp_platform.reviews.whereabouts import list_copies
from isowarp_platform.worklist import list_result_jobs
from isowarp_web.forms.filters import ResultFilter
from isowarp_web.forms.results import CommentForm, CountersignForm, DecisionForm
from isowarp_web.report.api import download_report
from isowarp_web.templatetags.pages import page_url
from isowarp_web.views.requests import Request, computation_page, posted, posted_choice, showing_refusal


def results(request: Request) -> HttpResponse:
    form = ResultFilter(request.POST or {name: request.GET.get(name) for name in ("state", "verdict", "kind")})
    jobs = form.apply(list_result_jobs, request.user)
    return render(request, "isowarp/results.html", {"form": form, **computation_page(request, jobs)})


def review(request: Request, computation: Computation, describe: Callable[[Result], dict[str, Any]]) -> HttpResponse:
    """Its progress until there is a result, and then its kind's review page, with what `describe` gives."""
    user, patient, result = request.user, computation.patient, computation.result
    context: dict[str, Any] = {"computation": computation, "patient": patient}
    if result is None:
        record_view(user=user, patient=patient, subject=computation)
        return render(request, "isowarp/progress.html", context)
    if request.htmx.trigger == "progress":
        return HttpResponseClientRefresh()
    action = request.POST.get("action", "decide")
    data = {name: posted(request) if name == action else None for name in ("decide", "countersign", "comment")}
    form = DecisionForm(data["decide"], result, result.decisions.first())
    second_form = CountersignForm(data["countersign"], auto_id=False)
    comment_form = CommentForm(data["comment"])
    if data["decide"] is not None:
        require(user, Action.DECIDE, patient.department_id)
    for one, act in (
        (form, lambda: decide(user=user, result=result, **form.arguments())),
        (second_form, lambda: countersign(user=user, result=result, **second_form.cleaned_data)),
        (comment_form, lambda: add_comment(user=user, result=result, **comment_form.cleaned_data)),
    ):
        if one.is_valid():
            with showing_refusal(request, one):
                act()
                return redirect(request.path)
    record_view(user=user, patient=patient, subject=result)
    if not request.htmx:
        mark_read(user=user, job=computation.job)
    decisions = list(list_decisions(user, result))
    context |= {
        "result": result,
        "form": form,
        "second_form": second_form,
        "comment_form": comment_form,
        "decisions": decisions,
        "comments": list_comments(user, result),
        "cannot_accept": why_not_signer(user, result) or why_not_acceptable(result),
        "to_recall": _to_recall(request, result, decisions),
        "sources": result.sources.select_related("job"),
        "exports": list_exports(user, result),
        "sendings": list_sendings(user, result),
        "destinations": list_destinations(user, department_id=patient.department_id),
    }
    return render(request, f"isowarp/reviews/{result.kind}.html", context | describe(result))


def whereabouts(request: Request, result_id: UUID) -> HttpResponse:
    result = get_result(request.user, result_id)
    record_view(user=request.user, patient=result.patient, subject=result)
    context = {"result": result, "patient": result.patient, "derived": descendants(result)}
    return render(request, "isowarp/whereabouts.html", context | {"copies": list_copies(request.user, result)})


@require_GET
def report(request: Request, result_id: UUID) -> HttpResponseBase:
    with showing_refusal(request):
        return download_report(request.user, result_id)
    return redirect(page_url(get_result(request.user, result_id).job))


@require_GET
def download(request: Request, result_id: UUID, name: str) -> HttpResponseBase:
    result = get_result(request.user, result_id)
    with showing_refusal(request):
        return download_file(user=request.user, result=result, name=name)
    return redirect(page_url(result.job))


@require_POST
def export(request: Request, result_id: UUID) -> HttpResponseBase:
    result, given = get_result(request.user, result_id), request.POST
    with showing_refusal(request):
        return download_dicom(
            user=request.user, result=result, reason=given.get("reason", ""), use=given.get("use", "")
        )
    return redirect(page_url(result.job))


@require_POST
def send(request: Request, result_id: UUID) -> HttpResponse:
    result = get_result(request.user, result_id)
    require(request.user, Action.DOWNLOAD, result.patient.department_id)
    ours = list_destinations(request.user, department_id=result.patient.department_id)
    with showing_refusal(request):
        destination = posted_choice(request, "destination", ours, "Choose one of the department's destinations.")
        request_sending(user=request.user, result=result, destination=destination, use=request.POST.get("use", ""))
    return redirect(page_url(result.job))


def _to_recall(request: Request, result: Result, decisions: list[Decision]) -> dict[str, int]:
    """How much rests on an acceptance that has since been withdrawn, superseded or undermined."""
    superseded = any(decision.verdict == Verdict.ACCEPTED for decision in decisions[1:])
    if not superseded and not (decisions and result.standing == UNACCEPTED):
        return {}
    copies = list_copies(request.user, result)
    if result.standing == ReviewState.ACCEPTED:
        copies = [copy for copy in copies if copy.at < decisions[0].created_at]
    counts = {"copies": len(copies), "derived": sum(one.undermined for one in descendants(result))}
    return counts if any(counts.values()) else {}
