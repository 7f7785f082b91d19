"""Whether the data folder and the database belong together.

With several hosts, one may lack its mount or its settings. It would then sign audit events with a key of its own, and
store files that no other host can find.
"""

from django.conf import settings
from django.db import connection

from isowarp.errors import InputError
from isowarp_platform import storage
from isowarp_platform.accounts.models import Department
from isowarp_platform.audit.chain import link_hash
from isowarp_platform.audit.models import Event


def check_pairing() -> None:
    if not Department.objects.exists() and any(storage.folder("archive").glob("*")):
        raise InputError(
            f"{storage.folder()} holds patients' files, but the database is empty; check ISOWARP_DATABASE_URL."
        )
    # An embedded database lies in the folder, so the two cannot be mixed up.
    if connection.vendor != "sqlite" and not _has_the_audit_key():
        raise InputError(
            f"{storage.folder()} lacks the audit key of this database; check ISOWARP_DATA and that the folder is "
            "mounted, or put keys/audit back from a backup."
        )


def _has_the_audit_key() -> bool:
    """One link at either end will do: an edited event is for `isowarp verify` to name, and must not stop it."""
    events = Event.objects.order_by("sequence")
    if not (first := events.first()):
        return True
    links, (last, *before) = [(first, "")], events.reverse()[:2]
    links += [(last, event.hash) for event in before]
    return settings.AUDIT_KEY_FILE.exists() and any(event.hash == link_hash(event, head) for event, head in links)
