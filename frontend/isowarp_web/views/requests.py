"""What the views share about a request: its user, its form data, its page number and the way back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.forms import BaseForm, ModelChoiceField
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.middleware import HtmxDetails

from isowarp.errors import InputError
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.services import record_view
from isowarp_platform.patients.models import Patient
from isowarp_platform.patients.selectors import get_patient
from isowarp_platform.worklist import computations_for

Row = TypeVar("Row", bound=Model)
Item = TypeVar("Item")
PAGE_SIZE = 50


class Request(HttpRequest):
    """A request that has passed the sign-in middleware."""

    user: User
    htmx: HtmxDetails


def posted(request: Request) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def posted_choice(request: Request, name: str, rows: QuerySet[Row], refusal: str) -> Row:
    """For a form that is one menu. Raises InputError unless it names one of the rows."""
    try:
        return cast(Row, ModelChoiceField(rows).clean(request.POST.get(name)))
    except ValidationError:
        raise InputError(refusal) from None


def patient_to_work_on(request: Request, patient_id: UUID) -> Patient:
    """For the forms that start a job."""
    patient = get_patient(request.user, patient_id)
    require(request.user, Action.REGISTER, patient.department_id)
    record_view(user=request.user, patient=patient)
    return patient


def page_of(request: Request, rows: QuerySet[Any, Item], field: str = "page") -> Page[Item]:
    """Lists are searched and paged by POST, which keeps the names searched for out of URLs.

    A further list on the same page has a `field` of its own, which its pager takes as `page_field`.
    """
    return Paginator(rows, PAGE_SIZE).get_page(request.POST.get(field))


def computation_page(request: Request, rows: QuerySet[Any], job_field: str = "id") -> dict[str, Any]:
    """What `parts/result_table.html` and the pager need, for a list of jobs or of rows that each name one."""
    page = page_of(request, rows.values_list(job_field, flat=True))
    return {"page": page, "computations": computations_for(page)}


def own_path(target: str) -> str | None:
    """None for an address that would lead to another site."""
    return target if target.startswith("/") and url_has_allowed_host_and_scheme(target, allowed_hosts=None) else None


def go_back(request: Request) -> HttpResponse:
    return HttpResponseRedirect(own_path(request.POST.get("next", "")) or reverse("worklist"))


@contextmanager
def showing_refusal(request: Request, form: BaseForm | None = None) -> Iterator[None]:
    """Put a service's refusal on the form, or else at the top of the next page."""
    try:
        yield
    except InputError as error:
        if form:
            form.add_error(None, str(error))
        else:
            messages.error(request, str(error))
