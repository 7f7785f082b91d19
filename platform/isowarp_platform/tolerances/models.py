from dataclasses import replace

from django.db import models

from isowarp.settings.tolerances import Tolerances
from isowarp_platform import storage
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.entity import Entity


class Profile(Entity):
    """One version of a department's tolerances. The newest is in force, and none is ever changed."""

    department = models.ForeignKey(Department, models.PROTECT, related_name="+")
    version = models.PositiveIntegerField()
    values = models.JSONField(help_text="`Tolerances.record()`.")
    reason = models.TextField()
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["-version"]
        constraints = [models.UniqueConstraint(fields=["department", "version"], name="one_profile_per_version")]

    @property
    def tolerances(self) -> Tolerances:
        return Tolerances.from_record(self.values)

    def tolerances_for(self, accuracy_mm: float | None) -> Tolerances:
        """A request can only tighten them. Otherwise any requester could turn a failing verdict into a pass."""
        own = self.tolerances
        return replace(own, error_mm=min(own.error_mm, accuracy_mm)) if accuracy_mm else own

    @property
    def label(self) -> str:
        """As results record it. Version 0 is the built-in profile, which has no row."""
        return f"version {self.version}" if self.version else "built-in"

    @property
    def sha256(self) -> str:
        """Kept in the audit trail, which so vouches for the values and the reason."""
        return storage.json_sha256(
            [self.id, self.department_id, self.version, self.values, self.reason, self.author_id]
        )
