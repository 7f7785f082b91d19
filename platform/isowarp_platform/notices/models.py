from django.db import models

from isowarp_platform.accounts.models import User
from isowarp_platform.entity import Entity
from isowarp_platform.jobs.models import Job, JobKind
from isowarp_platform.results.uses import kind_label


class NoticeKind(models.TextChoices):
    READY = "ready", "Ready"
    FAILED = "failed", "Failed"
    AWAITING_SECOND = "awaiting_second", "Needs a second signature"
    ACCEPTED = "accepted", "Accepted"
    NARROWED = "narrowed", "Acceptance narrowed"
    REJECTED = "rejected", "Rejected"
    WITHDRAWN = "withdrawn", "Acceptance withdrawn"
    UNACCEPTED = "unaccepted", "Source no longer accepted"
    HELD = "held", "A protocol could not go on"


class Notice(Entity):
    """News of one job, for one user. It holds no words of its own, so it holds nothing about a patient."""

    user = models.ForeignKey(User, models.CASCADE, related_name="notices")
    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=20, choices=NoticeKind)
    read_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["user", "read_at"], name="unread_notices"),
            models.Index(fields=["user", "-created_at", "id"], name="latest_notices"),
        ]

    @property
    def subject(self) -> str:
        return "Upload" if self.job.kind == JobKind.STAGING else kind_label(self.job.kind)

    @property
    def headline(self) -> str:
        words = self.get_kind_display()
        return words if self.kind == NoticeKind.HELD else f"{self.subject}: {words.lower()}"


class Mailbox(Entity):
    """Where a user wants their notices as well, if the site sends email."""

    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    address = models.EmailField()
