"""Notices by email. A message says what kind of work it is about and gives a link, and nothing about the patient."""

import logging
from collections.abc import Sequence

from django.conf import settings
from django.core.mail import send_mass_mail

from isowarp_platform.notices.models import Mailbox, Notice

log = logging.getLogger(__name__)


def send_emails(notices: Sequence[Notice]) -> None:
    """Once only: a mail server that is down costs the emails, and never the work or the notices themselves."""
    mailboxes = Mailbox.objects.filter(user_id__in=[notice.user_id for notice in notices])
    addresses = dict(mailboxes.values_list("user_id", "address"))
    where = f"{settings.SITE_URL.rstrip('/')}/notices/" if settings.SITE_URL else "Isowarp's Notices page"
    emails = [
        (f"Isowarp · {notice.headline}", f"{notice.headline}.\n\nSee {where}\n", None, [addresses[notice.user_id]])
        for notice in notices
        if notice.user_id in addresses
    ]
    try:
        send_mass_mail(emails)
    except OSError as error:
        log.warning("Notices could not be emailed: %s.", type(error).__name__)
