from django.db import models

from isowarp_platform.accounts.models import Department, User
from isowarp_platform.entity import Entity


class JobKind(models.TextChoices):
    STAGING = "staging"
    REGISTRATION = "registration"
    PROPAGATION = "propagation"
    ACCUMULATION = "accumulation"
    HISTOGRAMS = "histograms"
    SENDING = "sending"
    CALIBRATION = "calibration"
    ATLAS_IMPORT = "atlas_import"
    ATLAS_REGISTRATION = "atlas_registration"
    ATLAS_VALIDATION = "atlas_validation"
    SEGMENTATION = "segmentation"
    TRAINING = "training"
    TRACKING = "tracking"
    MOTION_MODEL = "motion_model"
    STREAM = "stream"
    LOCATION = "location"


class JobState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (JobState.QUEUED, JobState.RUNNING)


class Queue(models.TextChoices):
    """The most urgent first, which is the order in which a worker serves several."""

    COUCH = "couch"
    STREAM = "stream"
    UPLOADS = "uploads"
    SENDING = "sending"
    ROUTINE = "routine"
    BATCH = "batch"
    TRAINING = "training"


class Job(Entity):
    kind = models.CharField(max_length=40, choices=JobKind)
    queue = models.CharField(max_length=20, choices=Queue, default=Queue.ROUTINE)
    subject_id = models.UUIDField(db_index=True, help_text="The upload or request to work on.")
    department = models.ForeignKey(Department, models.PROTECT, related_name="+")
    patient = models.ForeignKey("patients.Patient", models.PROTECT, null=True, related_name="+")
    requested_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    state = models.CharField(max_length=20, choices=JobState, default=JobState.QUEUED, db_index=True)
    progress = models.FloatField(default=0)
    message = models.TextField(blank=True, help_text="What it is doing, or why it failed.")
    cancel_requested = models.BooleanField(default=False)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    device = models.CharField(max_length=200, blank=True)

    attempt = models.PositiveIntegerField(default=0, help_text="Only the holder of this number may publish.")
    losses = models.PositiveIntegerField(default=0, help_text="Attempts whose worker died, since the last retry.")
    setbacks = models.PositiveIntegerField(default=0, help_text="Attempts that the database broke off, likewise.")
    sent_at = models.DateTimeField()
    lease_expires_at = models.DateTimeField(null=True)
    worker_host = models.CharField(max_length=255, blank=True)
    worker_scope = models.CharField(max_length=32, blank=True)
    worker_pid = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["state", "queue", "department", "created_at"], name="job_waiting"),
            models.Index(fields=["queue", "department", "started_at"], name="job_last_turn"),
            models.Index(fields=["finished_at"], name="job_finished"),
        ]

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE

    @property
    def can_retry(self) -> bool:
        return self.state in (JobState.FAILED, JobState.CANCELLED)


class Worker(Entity):
    """A worker process, for as long as it keeps announcing itself."""

    host = models.CharField(max_length=255)
    scope = models.CharField(max_length=32)
    pid = models.PositiveIntegerField()
    queues = models.JSONField()
    device = models.CharField(max_length=200, blank=True)
    version = models.CharField(max_length=40)
    seen_at = models.DateTimeField()
    clock_ahead_s = models.FloatField(default=0)
