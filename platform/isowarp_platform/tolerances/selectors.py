from uuid import UUID

from isowarp.settings.tolerances import Tolerances
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.tolerances.models import Profile


def profile_in_force(department_id: UUID) -> Profile:
    return Profile.objects.filter(department_id=department_id).first() or _built_in(department_id)


def list_profiles(user: User, department: Department) -> list[Profile]:
    """Newest first, down to the built-in one. Every member may see what their results are judged by."""
    require(user, Action.VIEW, department.id)
    return [*Profile.objects.filter(department=department).select_related("author"), _built_in(department.id)]


def _built_in(department_id: UUID) -> Profile:
    return Profile(department_id=department_id, version=0, values=Tolerances().record(), reason="After AAPM TG-132.")
