from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from isowarp_platform.accounts.access import department_ids
from isowarp_platform.accounts.models import User
from isowarp_platform.protocols.models import Protocol, Run
from isowarp_platform.results.selectors import matching_patient
from isowarp_platform.searching import equal_to, matching_words


def list_protocols(user: User, *, search: str = "") -> QuerySet[Protocol]:
    protocols = Protocol.objects.filter(
        matching_words(search, "name"), removed=False, department_id__in=department_ids(user)
    )
    return protocols.select_related("department").order_by("department__name", "name")


def get_protocol(user: User, protocol_id: UUID) -> Protocol:
    return get_object_or_404(list_protocols(user), id=protocol_id)


def list_runs(user: User, *, search: str = "", state: str = "", protocol: str = "") -> QuerySet[Run]:
    """Newest first."""
    runs = Run.objects.filter(matching_patient(user, search, "volume__"), matching_words(protocol, "protocol__name"))
    runs = runs.filter(equal_to(state=state), protocol__department_id__in=department_ids(user))
    runs = runs.select_related("protocol", "volume__patient", "volume__series").defer("volume__slices")
    return runs.order_by("-created_at", "id")


def get_run(user: User, run_id: UUID) -> Run:
    return get_object_or_404(list_runs(user), id=run_id)
