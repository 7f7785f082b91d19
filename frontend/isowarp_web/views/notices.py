from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from isowarp_platform.notices.selectors import email_address, list_notices
from isowarp_platform.notices.services import mark_read, set_email_address
from isowarp_web.forms.filters import NoticeFilter
from isowarp_web.views.requests import Request, page_of, showing_refusal


def notices(request: Request) -> HttpResponse:
    form = NoticeFilter(request.POST)
    context = {"form": form, "page": page_of(request, form.apply(list_notices, request.user))}
    mail = {"sends_email": settings.NOTICE_EMAIL, "address": email_address(request.user)}
    return render(request, "isowarp/notices.html", context | mail)


def bell(request: Request) -> HttpResponse:
    return render(request, "isowarp/parts/notice_bell.html")


@require_POST
def read_all(request: Request) -> HttpResponse:
    mark_read(user=request.user)
    return redirect("notices")


@require_POST
def set_address(request: Request) -> HttpResponse:
    with showing_refusal(request):
        set_email_address(user=request.user, address=request.POST.get("address", ""))
        messages.success(request, "Notices will be emailed." if email_address(request.user) else "No email is sent.")
    return redirect("notices")
