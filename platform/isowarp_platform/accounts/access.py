"""Who may do what. Every selector and service goes through this table."""

from enum import StrEnum
from typing import Any
from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404

from isowarp_platform.accounts.models import Membership, Role, User


class Action(StrEnum):
    """Each value completes the sentence "Your role does not let you ..."."""

    VIEW = "view patients"
    UPLOAD = "upload files or resolve their conflicts"
    REGISTER = "run registrations"
    DOWNLOAD = "download results"
    DECIDE = "accept or reject results"
    EXPORT_UNACCEPTED = "download a result as DICOM before it is accepted"
    AUDIT = "read the audit trail"
    MANAGE = "manage users, departments or their settings"
    ERASE = "erase patients"


ALLOWED: dict[Action, set[Role]] = {
    Action.VIEW: {Role.UPLOADER, Role.REVIEWER, Role.AUDITOR, Role.ADMIN},
    Action.UPLOAD: {Role.UPLOADER, Role.ADMIN},
    Action.REGISTER: {Role.UPLOADER, Role.REVIEWER, Role.ADMIN},
    Action.DOWNLOAD: {Role.UPLOADER, Role.REVIEWER, Role.ADMIN},
    Action.DECIDE: {Role.REVIEWER},
    Action.EXPORT_UNACCEPTED: {Role.REVIEWER},
    Action.AUDIT: {Role.AUDITOR, Role.ADMIN},
    Action.MANAGE: {Role.ADMIN},
    Action.ERASE: {Role.ADMIN},
}


def _memberships(user: User) -> QuerySet[Membership]:
    return Membership.objects.filter(user=user, user__is_active=True)


def department_ids(user: User, action: Action = Action.VIEW) -> QuerySet[Membership, Any]:
    """A subquery for the departments in which the user may do that."""
    return _memberships(user).filter(role__in=ALLOWED[action]).values("department_id")


def allowed_actions(user: User, department_id: UUID | None = None) -> set[Action]:
    """What the user may do in that department or, without one, in at least one."""
    held = _memberships(user).filter(department_id=department_id) if department_id else _memberships(user)
    roles = set(held.values_list("role", flat=True))
    return {action for action, allowed in ALLOWED.items() if roles & allowed}


def manages_whole_account(user: User, member: User) -> bool:
    held = Membership.objects.filter(user=member)
    return held.exists() and not held.exclude(department__in=department_ids(user, Action.MANAGE)).exists()


def require(user: User | None, action: Action, department_id: UUID | None = None) -> None:
    """Refuse a member who lacks the role. To an outsider, the department's objects do not exist.

    None stands for whoever runs `isowarp` on the server. They own the data folder, so no role could hold them back.
    """
    if user is None:
        return
    actions = allowed_actions(user, department_id)
    if department_id and not actions:
        raise Http404
    if action not in actions:
        raise PermissionDenied(f"Your role does not let you {action}.")
