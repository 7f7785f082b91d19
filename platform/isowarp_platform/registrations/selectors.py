from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from isowarp_platform.accounts.models import User
from isowarp_platform.registrations.models import Registration
from isowarp_platform.results.selectors import visible_computations


def list_registrations(
    user: User, *, patient_id: UUID | None = None, state: str = "", search: str = ""
) -> QuerySet[Registration]:
    """Newest first. `state` is a `Registration.state`, and `search` matches the patient."""
    found = visible_computations(Registration.objects.all(), user, patient_id, state, search)
    return found.select_related(*Registration.related).defer("fixed__slices", "moving__slices")


def get_registration(user: User, registration_id: UUID) -> Registration:
    return get_object_or_404(list_registrations(user), id=registration_id)


def list_alternatives(user: User, registration: Registration) -> QuerySet[Registration]:
    """The other results for the same fixed and moving volumes, newest first."""
    same_pair = list_registrations(user).filter(fixed_id=registration.fixed_id, moving_id=registration.moving_id)
    return same_pair.filter(job__result__isnull=False).exclude(id=registration.id)
