"""A sending's work: each object of the result that the destination has not confirmed yet, and the record of it."""

from functools import partial
from pathlib import Path

from django.db import transaction

from isowarp.errors import InputError
from isowarp.io.dicom import open_dataset
from isowarp_platform import faults, storage
from isowarp_platform.audit.models import EventKind
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.network import calling
from isowarp_platform.network.models import Sending, SentFile
from isowarp_platform.results.exporting import accepted_dicom_files, check_sendable
from isowarp_platform.results.services import record_result


def transmit(attempt: Attempt) -> None:
    """One try. Raises `calling.PassingError` where another may succeed."""
    sending = Sending.objects.select_related("result__patient", "destination").get(id=attempt.job.subject_id)
    destination = sending.destination
    if destination.removed:
        raise InputError(f"The destination {destination.name} has been removed.")
    key = check_sendable(sending.result, sending.use)
    files = {storage.file_sha256(path): path for path in accepted_dicom_files(sending.result, sending.use)}
    confirmed = set(sending.files.filter(endpoint=destination.endpoint).values_list("sha256", flat=True))
    waiting = {sha256: path for sha256, path in files.items() if sha256 not in confirmed}
    if not waiting:
        return
    attempt.report(0, f"Calling {destination.name}")
    with calling.associated(destination, map(_class_and_syntax, waiting.values()), calling.ANSWER_TIMEOUT_S) as link:
        for done, (sha256, path) in enumerate(waiting.items(), len(files) - len(waiting)):
            attempt.report(done / len(files), f"Sending object {done + 1} of {len(files)}")
            if check_sendable(sending.result, sending.use) != key:
                raise InputError("The result's decision changed while it was being sent; send it again.")
            dataset = open_dataset(path)
            sent = SentFile(
                sending=sending,
                endpoint=destination.endpoint,
                sop_class_uid=dataset.SOPClassUID,
                sop_instance_uid=dataset.SOPInstanceUID,
                sha256=sha256,
                warning=calling.store(destination, link, dataset),
            )
            attempt.insisting(partial(_record, sent), despite=faults.explanation)


def _class_and_syntax(path: Path) -> tuple[str, str]:
    dataset = open_dataset(path, pixels=False)
    return dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID


@transaction.atomic
def _record(sent: SentFile) -> None:
    """Outside the attempt's publishing: an object that has left is recorded even if the job was cancelled meanwhile."""
    if SentFile.objects.filter(id=sent.id).exists():  # the connection broke during an earlier try's commit
        return
    sent.save()
    record_result(
        EventKind.SENT,
        sent.sending.result,
        actor=sent.sending.requested_by,
        sending=str(sent.sending_id),
        destination=str(sent.sending.destination_id),
        endpoint=sent.endpoint,
        file_sha256=sent.sha256,
    )
