"""The admin's page for the tolerances against which verdicts are proposed."""

from itertools import zip_longest
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from isowarp.settings.tolerances import PROFILES, Tolerances
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.selectors import get_department, list_departments
from isowarp_platform.tolerances.models import Profile
from isowarp_platform.tolerances.selectors import list_profiles
from isowarp_platform.tolerances.services import change_tolerances
from isowarp_web.forms.tolerances import TolerancesForm
from isowarp_web.views.requests import Request, posted, showing_refusal


def tolerances(request: Request) -> HttpResponse:
    require(request.user, Action.MANAGE)
    return department_tolerances(request, list_departments(request.user, Action.MANAGE).order_by("name")[0].id)


def department_tolerances(request: Request, department_id: UUID) -> HttpResponse:
    """The form starts from the version in force, or from the earlier version or built-in profile that `start` names."""
    department = get_department(request.user, department_id)
    require(request.user, Action.MANAGE, department.id)
    profiles = list_profiles(request.user, department)
    starts = {**PROFILES, **{str(profile.version): profile.tolerances for profile in profiles}}
    start = starts.get(request.GET.get("start", ""), profiles[0].tolerances)
    form = TolerancesForm(posted(request), start, profiles[0].version)
    if form.is_valid():
        with showing_refusal(request, form):
            profile = change_tolerances(user=request.user, department=department, **form.arguments())
            messages.success(request, f"Version {profile.version} is in force. Earlier results keep their verdicts.")
            return redirect("department_tolerances", department.id)
    context = {
        "department": department,
        "departments": list_departments(request.user, Action.MANAGE).order_by("name"),
        "form": form,
        "in_force": profiles[0],
        "is_changed": start != profiles[0].tolerances,
        "built_in": list(PROFILES),
        "versions": [_described(*pair) for pair in zip_longest(profiles, profiles[1:])],
    }
    return render(request, "isowarp/tolerances.html", context)


def _described(profile: Profile, before: Profile | None) -> dict[str, Any]:
    new, old = profile.tolerances, (before or profile).tolerances
    rows = [(option.label, getattr(old, option.name), getattr(new, option.name)) for option in Tolerances.options()]
    return {"profile": profile, "changes": [row for row in rows if row[1] != row[2]]}
