from datetime import UTC
from typing import Any

from django.db import models

from isowarp_platform import storage
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.entity import Entity
from isowarp_platform.results.models import Result, ReviewState
from isowarp_platform.results.uses import possible_uses


class Verdict(models.TextChoices):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"


class Level(models.IntegerChoices):
    """The five levels of accuracy of AAPM TG-132, in our own words."""

    EVERYWHERE = 0, "Aligned everywhere"
    LOCALLY = 1, "Aligned in the region that matters"
    WITH_CARE = 2, "Usable with care: some mismatch remains"
    VIEWING_ONLY = 3, "For visual comparison only"
    UNUSABLE = 4, "Not usable"


class SecondSignature(models.TextChoices):
    NEVER = "never", "Never"
    OVERRIDES = "overrides", "When a result is accepted against a failing verdict"
    ALWAYS = "always", "For every acceptance"


class Policy(Entity):
    """How a department reviews. One that has no row has the defaults."""

    department = models.OneToOneField(Department, models.CASCADE, related_name="+")
    self_review = models.BooleanField(default=False, help_text="Whoever requested a result may also accept it.")
    second_signature = models.CharField(max_length=20, choices=SecondSignature, default=SecondSignature.NEVER)

    @property
    def record(self) -> str:
        """As the audit trail holds it."""
        return f"self-review {'allowed' if self.self_review else 'forbidden'}, second signature {self.second_signature}"


class Statement(Entity):
    """What a person said about a result. Its hash is kept in the audit trail, which so vouches for the words."""

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            raise TypeError(f"A {self._meta.verbose_name} is never edited; a later one supersedes it.")
        super().save(**options)

    @property
    def signed_at(self) -> str:
        return self.created_at.astimezone(UTC).isoformat()


class Decision(Statement):
    """A reviewer's word on a result. The one with the highest number stands, and supersedes the others."""

    result = models.ForeignKey(Result, models.PROTECT, related_name="decisions")
    number = models.PositiveIntegerField()
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=20, choices=Verdict)
    comment = models.TextField(blank=True)
    result_sha256 = models.CharField(max_length=64, help_text="Binds the result's inputs, files and settings.")
    level = models.PositiveSmallIntegerField(null=True, choices=Level, help_text="Empty if it was not stated.")
    permitted_uses = models.JSONField(null=True, help_text="Null in decisions from before uses were recorded.")
    override_reason = models.TextField(blank=True, help_text="Why it was accepted against a failing verdict.")
    rejected_parts = models.JSONField(default=list, help_text="The structures that an acceptance leaves out.")
    needs_second = models.BooleanField(default=False, help_text="The policy then asked for a second signature.")

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["result", "number"], name="one_history_per_result")]

    @property
    def uses(self) -> list[str]:
        """An acceptance from before uses were recorded set no limit."""
        if self.permitted_uses is None:
            return possible_uses(self.result.kind) if self.verdict == Verdict.ACCEPTED else []
        return list(self.permitted_uses)

    @property
    def accepted_parts(self) -> list[str]:
        parts = self.result.parts if self.verdict == Verdict.ACCEPTED else []
        return [part for part in parts if part not in self.rejected_parts]

    def narrows(self, earlier: "Decision") -> bool:
        """Whether both accept, and this one takes away a use or a structure."""
        lost = set(earlier.uses) - set(self.uses) or set(self.rejected_parts) - set(earlier.rejected_parts)
        return self.verdict == earlier.verdict == Verdict.ACCEPTED and bool(lost)

    @property
    def second(self) -> "Countersignature | None":
        return getattr(self, "countersignature", None) if self.needs_second else None

    @property
    def review_state(self) -> str:
        """That of its result, while it stands."""
        return ReviewState.AWAITING_SECOND.value if self.needs_second and not self.second else self.verdict

    @property
    def sha256(self) -> str:
        signed = [self.id, self.number, self.reviewer_id, self.verdict, self.comment, self.result_sha256]
        terms = [self.level, self.permitted_uses, self.override_reason, self.rejected_parts, self.needs_second]
        # A decision from before these terms existed keeps its hash, for as long as none of them is filled in.
        return storage.json_sha256(
            signed if terms == [None, None, "", [], False] else [*signed, *terms, self.signed_at]
        )


class Countersignature(Statement):
    """A second reviewer's agreement with one acceptance, on exactly its terms."""

    decision = models.OneToOneField(Decision, models.PROTECT, related_name="countersignature")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="+")
    comment = models.TextField(blank=True)
    decision_sha256 = models.CharField(max_length=64)

    @property
    def sha256(self) -> str:
        signed = [self.id, self.decision_id, self.reviewer_id, self.comment, self.decision_sha256, self.signed_at]
        return storage.json_sha256(signed)


class Comment(Statement):
    result = models.ForeignKey(Result, models.PROTECT, related_name="comments")
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    text = models.TextField()

    @property
    def sha256(self) -> str:
        return storage.json_sha256([self.id, self.result_id, self.author_id, self.text, self.signed_at])
