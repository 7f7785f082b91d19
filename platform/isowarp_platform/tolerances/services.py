from django.db import transaction

from isowarp.errors import InputError
from isowarp.settings.tolerances import Tolerances
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.entity import StaleError
from isowarp_platform.results.services import checked_words
from isowarp_platform.tolerances.models import Profile
from isowarp_platform.tolerances.selectors import profile_in_force

MAX_REASON = 2_000


@transaction.atomic
def change_tolerances(
    *, user: User | None, department: Department, tolerances: Tolerances, reason: str, supersedes: int
) -> Profile:
    """Put a new version in force for the results to come. `supersedes` is the version that the user saw in force."""
    require(user, Action.MANAGE, department.id)
    if not (reason := checked_words(reason, "reason", MAX_REASON)):
        raise InputError("Say why the tolerances change.")
    department.lock()
    current = profile_in_force(department.id)
    if current.version != supersedes:
        raise StaleError(f"The tolerances in force are now {current.label}; look at them before you change them.")
    if tolerances == current.tolerances:
        raise InputError("These tolerances are already in force.")
    profile = Profile.objects.create(
        department=department, version=current.version + 1, values=tolerances.record(), reason=reason, author=user
    )
    record(
        EventKind.TOLERANCES_CHANGED,
        actor=user,
        department_id=department.id,
        subject=profile,
        version=profile.version,
        sha256=profile.sha256,
    )
    return profile
