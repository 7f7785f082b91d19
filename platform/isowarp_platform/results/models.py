import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from django.db import models

from isowarp_platform import storage
from isowarp_platform.accounts.models import User
from isowarp_platform.entity import Entity
from isowarp_platform.jobs.models import Job
from isowarp_platform.learning.models import Approval, ModelDecision
from isowarp_platform.patients.models import Instance, Patient
from isowarp_platform.results.uses import CLINICAL_USES, OWN_USE, kind_label, uses_in_words
from isowarp_platform.results.uses import Use as Use

SIGNED_FIELDS = (
    "kind",
    "status",
    "input_hashes",
    "file_hashes",
    "settings",
    "software_version",
    "device",
    "measurements",
)
SIGNED_WHEN_SET = (
    "versions",
    "proposed_verdict",
    "proposal_reasons",
    "predicted_error_mm",
    "parts",
    "intended_use",
    "accuracy_mm",
)
"""These join the hash only where they hold something, so a result that was stored without them keeps its hash."""
REPLACED_INPUT = "A file that the result was made from has since been replaced; run it again on the current files."
REFUSED_MODEL = "A reviewer has refused the model that made the result."
LABEL_MAP = "labels.nii.gz"


class ResultStatus(models.TextChoices):
    SUCCEEDED = "succeeded"
    DIVERGED = "diverged"


class ReviewState(models.TextChoices):
    UNREVIEWED = "unreviewed"
    AWAITING_SECOND = "awaiting_second"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"


WAITING = (ReviewState.UNREVIEWED, ReviewState.AWAITING_SECOND)
REFUSED = (ReviewState.REJECTED, ReviewState.WITHDRAWN)
UNACCEPTED = "unaccepted"
Standing = Literal["unreviewed", "awaiting_second", "accepted", "rejected", "withdrawn", "unaccepted"]


class ProposedVerdict(models.TextChoices):
    PASS = "pass"  # noqa: S105
    REVIEW = "review"
    FAIL = "fail"


@dataclass(frozen=True)
class Proposal:
    """What the software makes of a result. A person decides."""

    verdict: str
    reasons: Sequence[str] = ()
    error_mm: float | None = None


def _by_value(record: object) -> object:
    """The same before and after any database has held it. PostgreSQL returns -0.0 as 0.0, and 1e20 as an integer."""
    return json.loads(json.dumps(record, default=str), parse_int=float, parse_float=lambda text: float(text) + 0.0)


class Result(Entity):
    """What one job produced. Only `review_state`, `undermined` and `permitted_uses` ever change: see `standing.py`."""

    job = models.OneToOneField(Job, models.PROTECT, related_name="result")
    patient = models.ForeignKey(Patient, models.PROTECT, related_name="results")
    kind = models.CharField(max_length=40, help_text="The kind of its job.")
    status = models.CharField(max_length=20, choices=ResultStatus)
    input_hashes = models.JSONField(help_text="By role, such as fixed and moving.")
    file_hashes = models.JSONField(help_text="By the name of the file in its folder.")
    settings = models.JSONField()
    software_version = models.CharField(max_length=40)
    device = models.CharField(max_length=200)
    measurements = models.JSONField(help_text="The fields of each isowarp.measurement.Measurement.")
    details = models.JSONField(help_text="The library's own record: what it chose, and its timings.")
    details_signed = models.BooleanField(default=False, help_text="Not in a result that release 0.1.0 stored.")
    method = models.CharField(max_length=60, blank=True, db_index=True, help_text="Its settings' name, or its kind.")
    versions = models.JSONField(default=dict, help_text="Of the calibration, tolerances, atlas library or model.")
    proposed_verdict = models.CharField(max_length=10, choices=ProposedVerdict, blank=True, db_index=True)
    proposal_reasons = models.JSONField(default=list)
    predicted_error_mm = models.FloatField(null=True, db_index=True)
    parts = models.JSONField(default=list, help_text="The names of the structures that are decided one by one.")
    intended_use = models.CharField(max_length=20, choices=Use, blank=True, help_text="As its request stated it.")
    accuracy_mm = models.FloatField(null=True, help_text="As its request stated it.")
    sources = models.ManyToManyField(
        "self", symmetrical=False, related_name="derived", help_text="The registrations' results that it came through."
    )

    review_state = models.CharField(max_length=20, choices=ReviewState, default=ReviewState.UNREVIEWED, db_index=True)
    undermined = models.BooleanField(default=False, help_text="Something that it came through does not support it.")
    permitted_uses = models.JSONField(default=list, help_text="What its decision and all its sources' permit now.")

    @property
    def label(self) -> str:
        return kind_label(self.kind)

    @property
    def standing(self) -> str:
        """The review state, or "unaccepted" if something that it came through takes its acceptance away."""
        return UNACCEPTED if self.undermined and self.review_state not in REFUSED else self.review_state

    @property
    def is_waiting(self) -> bool:
        return self.standing in WAITING

    @property
    def clinical_uses(self) -> list[str]:
        return [use for use in self.permitted_uses if use in CLINICAL_USES]

    @property
    def why_not_accepted(self) -> str:
        """Empty for a result that may leave as accepted, for at least one use."""
        if self.standing == ReviewState.ACCEPTED and self.rests_on_replaced_files():
            return REPLACED_INPUT
        if self.standing == UNACCEPTED and self.rests_on_refused_model():
            return REFUSED_MODEL
        return {
            "accepted": "" if self.clinical_uses else "The result is accepted for visual comparison only.",
            "unreviewed": "The result has not been reviewed.",
            "awaiting_second": "The result still needs its second signature.",
            "rejected": "The result has been rejected.",
            "withdrawn": "The result's acceptance has been withdrawn.",
            "unaccepted": "A registration that the result came through has been rejected, or is not accepted for this.",
        }[self.standing]

    def why_not_for(self, use: str) -> str:
        """Empty if it may leave for that use. With none stated, the use is that of its kind or else its request."""
        use = use or OWN_USE.get(self.kind) or self.intended_use
        if (why := self.why_not_accepted) or not use or use in self.permitted_uses:
            return why
        return f"The result is not permitted for {uses_in_words([use])}, only: {uses_in_words(self.permitted_uses)}."

    def rests_on_replaced_files(self) -> bool:
        """Whether a person has since replaced an input, as when a series comes again under a corrected patient ID."""
        files = Instance.objects.filter(series__study__patient_id=self.patient_id)
        gone = files.filter(replaced=True).exclude(sha256__in=files.filter(replaced=False).values("sha256"))
        if not (replaced := set(gone.values_list("sha256", flat=True))):
            return False
        inputs = {sha256 for result in (self, *self.sources.all()) for sha256 in result.input_hashes.values()}
        slices = {sha256 for volume in self.patient.volumes.filter(sha256__in=inputs) for sha256 in volume.files}
        return bool(replaced & (inputs | slices))

    def rests_on_refused_model(self) -> bool:
        """By the latest decision on the trained model whose hash is among its inputs."""
        if "model" not in self.input_hashes:
            return False
        decisions = ModelDecision.objects.filter(model_sha256=self.input_hashes["model"])
        return decisions.values_list("verdict", flat=True).first() == Approval.REFUSED

    @property
    def notes(self) -> list[str]:
        """What a reviewer should be told, such as how closely its REG follows its field."""
        return list(self.details.get("notes", []))

    @property
    def dicom_files(self) -> list[str]:
        """These leave only through `exporting`."""
        return [name for name in sorted(self.file_hashes) if name.endswith(".dcm")]

    @property
    def plain_files(self) -> list[str]:
        """These can be downloaded as they are."""
        return sorted(self.file_hashes.keys() - self.dicom_files)

    def checked_file(self, name: str) -> Path:
        return storage.intact(self.folder / name, self.file_hashes[name])

    @property
    def sha256(self) -> str:
        """One hash for all that a reviewer signs."""
        held = [name for name in SIGNED_WHEN_SET if getattr(self, name) not in (None, "", [], {})]
        signed = {name: getattr(self, name) for name in ("id", "patient_id", *SIGNED_FIELDS, *held)}
        return storage.json_sha256(_by_value(signed | {"details": self.details}) if self.details_signed else signed)

    @property
    def folder(self) -> Path:
        return storage.folder("results", self.id)

    @property
    def viewer_folder(self) -> Path:
        return self.folder / "viewer"


class Computation(Entity):
    """A request for a result. Its job says who asked and how far it is, and has the result."""

    page_name: ClassVar[str]
    """The URL name of its page, which takes its ID."""
    related: ClassVar[tuple[str, ...]] = ()
    """What `isowarp/summaries/<job kind>.html` follows, for `select_related`."""
    prefetched: ClassVar[tuple[str, ...]] = ()
    """Likewise, for `prefetch_related`."""

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="%(class)ss")
    job = models.OneToOneField(Job, models.PROTECT, related_name="+")
    intended_use = models.CharField(max_length=20, choices=Use, blank=True, default="")
    accuracy_mm = models.FloatField(null=True, blank=True, default=None, help_text="The accuracy that the use needs.")

    class Meta:
        abstract = True

    @property
    def label(self) -> str:
        return kind_label(self.job.kind)

    @property
    def result(self) -> Result | None:
        return getattr(self.job, "result", None)

    @property
    def state(self) -> str:
        """The result's standing once there is one, and the job's state until then."""
        return self.result.standing if self.result else self.job.state


class Export(Entity):
    """One download of a result as DICOM."""

    result = models.ForeignKey(Result, models.PROTECT, related_name="exports")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    marked_as = models.CharField(max_length=20, help_text="accepted, unreviewed or unaccepted")
    reason = models.TextField(blank=True)
    use = models.CharField(max_length=20, choices=Use, blank=True, help_text="What it was for, if the user said.")

    @property
    def sha256(self) -> str:
        """Kept in the audit trail, which so vouches for the reason without holding it."""
        stated = [self.use] if self.use else []
        return storage.json_sha256([self.id, self.result_id, self.user_id, self.marked_as, self.reason, *stated])
