from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Role
from isowarp_platform.accounts.selectors import get_department, list_departments
from isowarp_platform.reviews.selectors import policy_of
from isowarp_platform.reviews.services import set_policy
from isowarp_web.forms.results import PolicyForm
from isowarp_web.views.requests import Request


def policies(request: Request) -> HttpResponse:
    require(request.user, Action.MANAGE)
    rows = [
        {
            "department": department,
            "form": PolicyForm(initial=vars(policy_of(department.id)), auto_id=f"%s-{place}"),
            "reviewers": department.memberships.filter(role=Role.REVIEWER, user__is_active=True).count(),
        }
        for place, department in enumerate(list_departments(request.user, Action.MANAGE))
    ]
    return render(request, "isowarp/policies.html", {"rows": rows})


@require_POST
def change_policy(request: Request, department_id: UUID) -> HttpResponse:
    department, form = get_department(request.user, department_id), PolicyForm(request.POST)
    require(request.user, Action.MANAGE, department.id)
    if form.is_valid():
        set_policy(user=request.user, department=department, **form.cleaned_data)
        messages.success(request, f"The review policy of {department} is saved.")
    else:
        messages.error(request, "Choose when a second signature is required.")
    return redirect("policies")
