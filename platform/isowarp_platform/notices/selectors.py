from django.db.models import QuerySet

from isowarp_platform.accounts.access import department_ids
from isowarp_platform.accounts.models import User
from isowarp_platform.notices.models import Mailbox, Notice
from isowarp_platform.results.selectors import matching_patient
from isowarp_platform.searching import equal_to


def list_notices(user: User, *, search: str = "", kind: str = "", unread: bool = False) -> QuerySet[Notice]:
    """The user's own, newest first, from the departments that they still belong to."""
    notices = Notice.objects.filter(user=user, job__department_id__in=department_ids(user))
    notices = notices.filter(matching_patient(user, search, "job__"), equal_to(kind=kind))
    notices = notices.filter(read_at=None) if unread else notices
    return notices.select_related("job__patient").order_by("-created_at", "id")


def email_address(user: User) -> str:
    return Mailbox.objects.filter(user=user).values_list("address", flat=True).first() or ""
