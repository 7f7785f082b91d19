"""The admin's pages for users and departments."""

from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from isowarp.errors import InputError
from isowarp_platform.accounts import selectors, services
from isowarp_platform.accounts.access import Action, manages_whole_account, require
from isowarp_platform.accounts.models import Department, Role, User
from isowarp_platform.accounts.throttling import locked_usernames
from isowarp_web.forms.people import ROLE_RIGHTS, DepartmentForm, NewDepartmentForm, UserFilter, UserForm
from isowarp_web.views.requests import Request, page_of, posted, showing_refusal


def users(request: Request) -> HttpResponse:
    form = UserFilter(request.POST, _managed(request))
    page = page_of(request, form.apply(selectors.list_users, request.user))
    return render(request, "isowarp/users.html", {"form": form, "page": page, "locked": locked_usernames()})


def new_user(request: Request) -> HttpResponse:
    form = UserForm(posted(request), _managed(request), None)
    if form.is_valid():
        with showing_refusal(request, form):
            member, password = _create(request.user, form)
            if password:
                return _show_password(request, member, password)
            messages.success(request, f"{member} can now use single sign-on.")
            return redirect("users")
    return render(request, "isowarp/user.html", {"form": form, "rights": ROLE_RIGHTS})


def user(request: Request, user_id: UUID) -> HttpResponse:
    member = selectors.get_user(request.user, user_id)
    departments, whole = _managed(request), manages_whole_account(request.user, member)
    form = UserForm(posted(request), departments, member, details=whole)
    if form.is_valid():
        with showing_refusal(request, form):
            _change(request.user, selectors.get_user(request.user, user_id), form, whole=whole)
            messages.success(request, "The changes are saved.")
            return redirect("users" if selectors.list_departments(request.user, Action.MANAGE) else "worklist")
    context = {
        "form": form,
        "rights": ROLE_RIGHTS,
        "member": member,
        "whole": whole,
        "locked": member.username in locked_usernames(),
        "tokens": selectors.list_tokens(request.user).filter(user=member),
    }
    return render(request, "isowarp/user.html", context)


@require_POST
def account(request: Request, user_id: UUID) -> HttpResponse:
    """One of the buttons on a user's page."""
    member = selectors.get_user(request.user, user_id)
    require(request.user, Action.MANAGE)
    with showing_refusal(request):
        match action := request.POST.get("action"):
            case "reset" if member != request.user:
                password = services.generate_password()
                services.set_password(user=request.user, member=member, password=password, temporary=True)
                return _show_password(request, member, password)
            case "unlock":
                services.unlock(user=request.user, member=member)
            case "activate" | "deactivate":
                services.set_active(user=request.user, member=member, active=action == "activate")
    return redirect("user", member.id)


def departments(request: Request) -> HttpResponse:
    require(request.user, Action.MANAGE)
    form = NewDepartmentForm(posted(request))
    if form.is_valid():
        with showing_refusal(request, form):
            return redirect("department", services.create_department(user=request.user, **form.cleaned_data).id)
    managed = selectors.list_departments(request.user, Action.MANAGE)
    counted = managed.annotate(users=Count("memberships__user", distinct=True)).order_by("name")
    return render(request, "isowarp/departments.html", {"form": form, "departments": counted})


def department(request: Request, department_id: UUID) -> HttpResponse:
    department = selectors.get_department(request.user, department_id)
    require(request.user, Action.MANAGE, department.id)
    form = DepartmentForm(posted(request), initial=vars(department).copy())
    if form.is_valid():
        with showing_refusal(request, form):
            services.change_department(user=request.user, department=department, **form.cleaned_data)
            messages.success(request, f"{department} is saved.")
            return redirect("departments")
    return render(request, "isowarp/department.html", {"form": form})


def _managed(request: Request) -> list[Department]:
    require(request.user, Action.MANAGE)
    return list(selectors.list_departments(request.user, Action.MANAGE))


@transaction.atomic
def _create(admin: User, form: UserForm) -> tuple[User, str]:
    if not (given := [(department, roles) for department, roles in form.roles.items() if roles]):
        raise InputError("A new user needs at least one role.")
    details = {field.name: form.cleaned_data[field.name] for field in form.details}
    password = "" if details.get("sso_name") else services.generate_password()
    (first, its_roles), *others = given
    member = services.create_user(
        user=admin, department=first, roles=its_roles, password=password, temporary=True, **details
    )
    for department, roles in others:
        services.set_roles(user=admin, member=member, department=department, roles=roles)
    return member, password


@transaction.atomic
def _change(admin: User, member: User, form: UserForm, *, whole: bool) -> None:
    if whole:
        if not any(form.roles.values()):
            raise InputError("With no role at all, no admin could find this user again; deactivate them instead.")
        details = {name: form.cleaned_data.get(name, getattr(member, name)) for name in ("full_name", "sso_name")}
        services.change_user(user=admin, member=member, **details)
    for department, roles in form.roles.items():
        if set(roles) != set(map(Role, form[f"roles-{department.id}"].initial)):
            services.set_roles(user=admin, member=member, department=department, roles=roles)


def _show_password(request: Request, member: User, password: str) -> HttpResponse:
    """In the answer itself, because a message for the next page would put it in a cookie."""
    return render(request, "isowarp/temporary_password.html", {"member": member, "password": password})
