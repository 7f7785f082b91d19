"""Objects that arrive by C-STORE or STOW-RS, gathered into one upload for as long as their sender keeps sending."""

from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum
from pathlib import Path
from textwrap import shorten
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from isowarp.errors import InputError
from isowarp.io import dicom
from isowarp_platform import storage
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.entity import StaleError
from isowarp_platform.faults import is_disk_full
from isowarp_platform.network.models import Caller, Delivery
from isowarp_platform.patients import services

QUIET = timedelta(seconds=15)
"""The silence that ends a delivery."""
QUIET_AFTER_BATCH = timedelta(seconds=2)
"""The same, when one association or request brought several objects and nothing came before it."""
LONGEST = timedelta(minutes=15)
"""A sender that is never silent gets a new upload this often."""


class Status(IntEnum):
    """C-STORE's statuses (PS3.4 B.2.3, PS3.7 C) and STOW-RS's failure reasons (PS3.18 I.2.2) share these codes."""

    STORED = 0x0000
    PROCESSING_FAILURE = 0x0110
    CLASS_NOT_SUPPORTED = 0x0122
    NOT_AUTHORISED = 0x0124
    OUT_OF_RESOURCES = 0xA700
    CANNOT_UNDERSTAND = 0xC000
    SYNTAX_NOT_SUPPORTED = 0xC122


@dataclass(frozen=True)
class Receipt:
    status: Status
    reason: str = ""
    sop_class_uid: str = ""
    sop_instance_uid: str = ""

    @property
    def comment(self) -> str:
        """The reason as an Error Comment, which holds 64 characters."""
        return shorten(self.reason, 64, placeholder="...")


@dataclass
class Transfer:
    """One association or one request. Whoever makes it has checked that the sender may upload."""

    department: Department
    user: User | None = None
    caller: Caller | None = None
    stored: int = 0
    upload_id: UUID | None = None

    def take(self, path: Path, *, study_uid: str | None = None) -> Receipt:
        """Store a file durably, or say why not: a sender that hears of success may delete its own copy."""
        try:
            header = dicom.read_header(path)
            syntax = dicom.transfer_syntax_of(path)
        except InputError as error:
            return Receipt(Status.CANNOT_UNDERSTAND, str(error))

        def receipt(status: Status, reason: str = "") -> Receipt:
            return Receipt(status, reason, header.sop_class_uid, header.sop_instance_uid)

        if header.kind == "other":
            return receipt(Status.CLASS_NOT_SUPPORTED, "Isowarp does not use this kind of object.")
        if syntax not in dicom.readable_syntaxes():
            return receipt(Status.SYNTAX_NOT_SUPPORTED, "Isowarp cannot decode this transfer syntax.")
        if study_uid is not None and header.provenance.study_uid != study_uid:
            return receipt(Status.PROCESSING_FAILURE, "The object belongs to another study.")
        try:
            self._add(path, f"{header.modality}.{header.sop_instance_uid}.dcm")
        except OSError as error:
            status = Status.OUT_OF_RESOURCES if is_disk_full(error) else Status.PROCESSING_FAILURE
            return receipt(status, f"{error.strerror}.")
        return receipt(Status.STORED)

    def end(self) -> None:
        """Call it when the sender ended the transfer in good order."""
        if self.upload_id and self.stored > 1:
            whole = _open().filter(upload_id=self.upload_id, upload__file_count__lte=self.stored)
            whole.update(due_at=timezone.now() + QUIET_AFTER_BATCH)

    def _add(self, path: Path, name: str) -> None:
        while True:
            upload = self._delivery(path.stat().st_size).upload
            try:
                with path.open("rb") as content:
                    services.add_file(user=self.user, upload=upload, name=name, content=content)
            except StaleError:
                continue  # The upload was finished meanwhile, so the next round opens another.
            if upload.id != self.upload_id:
                storage.sync([upload.folder.parent, storage.folder()])  # The upload's own folder must last, too.
            self.stored, self.upload_id = self.stored + 1, upload.id
            return

    @transaction.atomic
    def _delivery(self, size_bytes: int) -> Delivery:
        self.department.lock()
        now = timezone.now()
        current = (
            _open()
            .filter(caller=self.caller, upload__created_by=self.user, upload__department=self.department)
            .filter(created_at__gt=now - LONGEST)
        )
        delivery = current.select_related("upload").order_by("created_at").last()
        if not (delivery and _has_room(delivery, size_bytes)):
            upload = services.open_upload(user=self.user, department=self.department)
            delivery = Delivery(upload=upload, caller=self.caller)
        delivery.due_at = now + QUIET
        delivery.save()
        return delivery


def finish_silent_deliveries() -> None:
    """Queue their staging. The time is in the database, so a delivery that a restart interrupted is finished too."""
    due = Delivery.objects.filter(due_at__lte=timezone.now(), upload__file_count__gt=0)
    for delivery in due.select_related("upload").order_by("created_at"):
        with transaction.atomic():
            if due.filter(id=delivery.id).update(due_at=None):
                services.finish_upload(user=None, upload=delivery.upload)


def _open() -> QuerySet[Delivery]:
    return Delivery.objects.filter(due_at__isnull=False, upload__job=None, upload__expired=False)


def _has_room(delivery: Delivery, size_bytes: int) -> bool:
    try:
        services.check_upload_size(delivery.upload.file_count + 1, delivery.upload.size + size_bytes)
    except InputError:
        return False
    return True
