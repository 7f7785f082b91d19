from django.core.paginator import Paginator
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from isowarp_platform.history.exporting import export_history
from isowarp_platform.history.facts import facts_of
from isowarp_platform.history.selectors import describe, list_decisions
from isowarp_platform.history.trends import trends_of
from isowarp_web import history_charts
from isowarp_web.forms.auditing import HistoryFilter
from isowarp_web.views.requests import PAGE_SIZE, Request


@require_http_methods(["GET", "POST"])
def history(request: Request) -> HttpResponse | StreamingHttpResponse:
    """The download buttons post the filters here too, with a `format`."""
    form = HistoryFilter(request)
    decisions = form.apply(list_decisions, request.user)
    if "format" in request.POST and form.is_valid():
        return export_history(user=request.user, decisions=decisions, format=form.format)
    facts = facts_of(decisions)
    page = Paginator(facts.ids, PAGE_SIZE).get_page(request.POST.get("page"))
    context = {"form": form, "page": page, "entries": describe(page)}
    if page.number == 1:
        trends = trends_of(facts.columns)
        roc_chart = history_charts.roc_chart(trends.roc) if trends.roc else None
        context |= {"trends": trends, "charts": history_charts.trend_charts(trends), "roc_chart": roc_chart}
    return render(request, "isowarp/history.html", context)
