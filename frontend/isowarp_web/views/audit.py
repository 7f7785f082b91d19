from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from isowarp_platform.audit.exporting import export_trail
from isowarp_platform.audit.selectors import chain_head, describe, list_events
from isowarp_web.forms.auditing import AuditFilter
from isowarp_web.views.requests import Request, page_of


@require_http_methods(["GET", "POST"])
def audit(request: Request) -> HttpResponse | StreamingHttpResponse:
    """The download buttons post the filters here too, with a `format`."""
    form = AuditFilter(request)
    events = form.apply(list_events, request.user)
    if "format" in request.POST and form.is_valid():
        return export_trail(user=request.user, events=events, format=form.format)
    page = page_of(request, events)
    context = {"form": form, "page": page, "entries": describe(page), "head": chain_head(request.user)}
    return render(request, "isowarp/audit.html", context)
