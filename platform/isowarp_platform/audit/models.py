from uuid import UUID

from django.db import models

from isowarp_platform.accounts.models import Department, User


class EventKind(models.TextChoices):
    SIGNED_IN = "signed_in", "Signed in"
    SIGNED_OUT = "signed_out", "Signed out"
    SIGN_IN_FAILED = "sign_in_failed", "Sign-in failed"
    DEPARTMENT_CREATED = "department_created", "Department created"
    DEPARTMENT_CHANGED = "department_changed", "Department's settings changed"
    USER_CHANGED = "user_changed", "User's details changed"
    USER_UNLOCKED = "user_unlocked", "User unlocked"
    USER_CREATED = "user_created", "User created"
    USER_ACTIVATED = "user_activated", "User activated"
    USER_DEACTIVATED = "user_deactivated", "User deactivated"
    PASSWORD_CHANGED = "password_changed", "Password changed"
    ROLES_CHANGED = "roles_changed", "Roles changed"
    TOKEN_CREATED = "token_created", "Token created"
    TOKEN_REVOKED = "token_revoked", "Token revoked"
    TOKEN_REFUSED = "token_refused", "Token refused"
    UPLOAD_OPENED = "upload_opened", "Upload opened"
    UPLOAD_FINISHED = "upload_finished", "Upload finished"
    UPLOAD_EXPIRED = "upload_expired", "Upload expired"
    FILES_ARCHIVED = "files_archived", "Files archived"
    CONFLICT_RESOLVED = "conflict_resolved", "Conflict resolved"
    STRUCTURES_ATTACHED = "structures_attached", "Structure set attached"
    VIEWED = "viewed", "Viewed"
    LISTED = "listed", "Viewed a list of patients"
    LIST_EXPORTED = "list_exported", "History or trail exported"
    PATIENT_ERASED = "patient_erased", "Patient erased"
    REGISTRATION_REQUESTED = "registration_requested", "Registration requested"
    REGISTRATION_IMPORTED = "registration_imported", "Registration imported"
    PROPAGATION_REQUESTED = "propagation_requested", "Propagation requested"
    ACCUMULATION_REQUESTED = "accumulation_requested", "Accumulation requested"
    HISTOGRAMS_REQUESTED = "histograms_requested", "Histograms requested"
    JOB_SUCCEEDED = "job_succeeded", "Job succeeded"
    JOB_FAILED = "job_failed", "Job failed"
    JOB_INTERRUPTED = "job_interrupted", "Job interrupted"
    JOB_CANCEL_REQUESTED = "job_cancel_requested", "Cancellation requested"
    JOB_CANCELLED = "job_cancelled", "Job cancelled"
    JOB_RETRIED = "job_retried", "Job retried"
    RESULT_STORED = "result_stored", "Result stored"
    RESULT_ACCEPTED = "result_accepted", "Result accepted"
    RESULT_REJECTED = "result_rejected", "Result rejected"
    DOWNLOADED = "downloaded", "Downloaded"
    EXPORTED = "exported", "Downloaded as DICOM"
    NODE_CHANGED = "node_changed", "Caller or destination changed"
    CALLER_REFUSED = "caller_refused", "DICOM caller refused"
    SENDING_REQUESTED = "sending_requested", "Sending requested"
    SENT = "sent", "Sent"
    CALIBRATION_REQUESTED = "calibration_requested", "Calibration requested"
    CALIBRATION_ACTIVATED = "calibration_activated", "Calibration activated"
    CALIBRATION_DEACTIVATED = "calibration_deactivated", "Calibration switched off"
    TOLERANCES_CHANGED = "tolerances_changed", "Tolerances changed"
    PROTOCOL_CHANGED = "protocol_changed", "Protocol changed"
    POLICY_CHANGED = "policy_changed", "Review policy changed"
    RESULT_COUNTERSIGNED = "result_countersigned", "Second signature given"
    RESULT_WITHDRAWN = "result_withdrawn", "Decision withdrawn"
    COMMENTED = "commented", "Comment added"
    REPORTED = "reported", "Report downloaded"
    LIBRARY_CHANGED = "library_changed", "Atlas library changed"
    VALIDATION_REQUESTED = "validation_requested", "Atlas validation requested"
    SEGMENTATION_REQUESTED = "segmentation_requested", "Segmentation requested"
    TRAINING_REQUESTED = "training_requested", "Training requested"
    MODEL_STORED = "model_stored", "Model stored"
    MODEL_DECIDED = "model_decided", "Model approved or refused"
    MOTION_REQUESTED = "motion_requested", "Motion analysis requested"
    STREAM_OPENED = "stream_opened", "Live stream opened"
    LOCATION_REQUESTED = "location_requested", "X-ray alignment requested"
    BACKUP_MADE = "backup_made", "Backup made"
    BACKUP_RESTORED = "backup_restored", "Backup restored"


def event_kinds() -> list[tuple[str, str]]:
    """Migrations name this function and not its answer, so a new kind needs none."""
    return EventKind.choices


NO_DEPARTMENT = UUID(int=0)
SCOPE = models.Func("department", template=f"COALESCE(%(expressions)s, '{NO_DEPARTMENT.hex}')")
"""An event's department, or `NO_DEPARTMENT`. With "or is null" instead, no index could give the newest events first."""


class Event(models.Model):
    """One link of the chain. It holds only opaque IDs, without constraints, so what they name can be erased."""

    sequence = models.BigIntegerField(primary_key=True)
    time = models.DateTimeField()
    kind = models.CharField(max_length=40, choices=event_kinds, db_index=True)
    actor = models.ForeignKey(User, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+")
    department = models.ForeignKey(
        Department, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    patient = models.ForeignKey(
        "patients.Patient", models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    subject_type = models.CharField(max_length=40)
    subject_id = models.UUIDField(null=True)
    details = models.JSONField(default=dict)
    hash = models.CharField(max_length=64)

    class Meta:
        db_table = "audit_event"
        indexes = [
            # The columns after `sequence` let further filters be applied without reading the table.
            models.Index(SCOPE, "sequence", "time", name="event_by_scope"),
            models.Index(SCOPE, "kind", "sequence", "time", name="event_by_kind"),
            models.Index(SCOPE, "actor", "sequence", "kind", "time", name="event_by_actor"),
            models.Index("patient", SCOPE, "sequence", "kind", name="event_by_patient"),
            models.Index(fields=["subject_id", "time"], name="event_by_subject"),
        ]

    def __str__(self) -> str:
        return f"event {self.sequence}"
