"""What uploads hold of a patient besides the rows that point at them: files that were never filed, and file names."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import UUID

from django.db.models import Q, QuerySet

from isowarp.errors import InputError
from isowarp.io import archives
from isowarp.io.dicom import read_header
from isowarp_platform import storage
from isowarp_platform.patients.identity import DoubtError, find_patient
from isowarp_platform.patients.models import Conflict, Instance, Outcome, Patient, UploadFile

NO_NAME = "(name erased)"
SHORTEST_TELLING_WORD = 3


@dataclass(frozen=True)
class Traces:
    originals: set[str]
    paths: list[Path]
    emptied_uploads: set[UUID]
    """Those that hold nobody else's files."""


def unfiled_files(patient: Patient) -> list[UUID]:
    """The patient's files in unfinished uploads and in other patients' conflicts. Only their headers tell."""
    unfiled = _files(patient).filter(Q(outcome=Outcome.WAITING) | Q(conflict__isnull=False), series=None)
    return [file.id for file in unfiled.select_related("upload") if _holds(file, patient)]


def open_conflicts(patient: Patient, unfiled: list[UUID]) -> QuerySet[UploadFile]:
    """Files that may be the patient's or someone else's. Only a person can say."""
    return _files(patient).filter(Q(conflict__patient=patient) | Q(id__in=unfiled), outcome=Outcome.CONFLICT)


def remove_traces(patient: Patient, unfiled: list[UUID]) -> Traces:
    """Take the patient out of the rows that will stay. Call it in the erasure's transaction."""
    taken_by_another = UploadFile.objects.filter(conflict__patient=patient).exclude(series=None)
    taken_by_another.exclude(series__study__patient=patient).update(conflict=None)
    instances = Instance.objects.filter(series__study__patient=patient)
    pointing = Q(series__in=instances.values("series_id")) | Q(conflict__in=patient.conflicts.all())
    theirs = UploadFile.objects.filter(pointing | Q(id__in=unfiled))
    upload_ids = set(theirs.values_list("upload_id", flat=True))
    beside = UploadFile.objects.filter(upload_id__in=upload_ids)
    of_others = beside.exclude(id__in=theirs.values("id")).filter(
        Q(series__isnull=False) | Q(conflict__isnull=False) | Q(outcome=Outcome.WAITING)
    )
    # A failed staging leaves its files, and the zips that they came in, in the upload's folder.
    received = [*theirs.select_related("upload"), *beside.filter(outcome=Outcome.UNPACKED).select_related("upload")]
    traces = Traces(
        originals={*instances.values_list("sha256", flat=True), *theirs.values_list("sha256", flat=True)} - {""},
        paths=[path for file in received if (path := file.upload.folder / file.sha256).is_file()],
        emptied_uploads=upload_ids - set(of_others.values_list("upload_id", flat=True)),
    )
    Conflict.objects.filter(files__in=theirs).update(message="The files were those of a patient who has been erased.")
    reason = "It held data of a patient who has been erased."
    UploadFile.objects.filter(id__in=unfiled).update(outcome=Outcome.SET_ASIDE, reason=reason, sha256="")
    # People name folders and zips after patients, and a file's name includes those that it came in.
    beside.update(name=NO_NAME)
    for word in _telling_words(patient):
        _files(patient).filter(series=None, name__icontains=word).update(name=NO_NAME)
    return traces


def _files(patient: Patient) -> QuerySet[UploadFile]:
    return UploadFile.objects.filter(upload__department_id=patient.department_id)


def _telling_words(patient: Patient) -> set[str]:
    family_names = (script.split("^")[0].strip() for script in patient.name.split("="))
    return {word for word in (patient.dicom_id, *family_names) if len(word) >= SHORTEST_TELLING_WORD}


def _holds(file: UploadFile, patient: Patient) -> bool:
    path = (
        storage.original_path(patient.department_id, file.sha256)
        if file.conflict_id
        else file.upload.folder / file.sha256
    )
    with suppress(InputError, FileNotFoundError):
        if not archives.is_zip(path):
            return _names(path, patient)
        storage.folder("spool").mkdir(exist_ok=True)
        with TemporaryDirectory(dir=storage.folder("spool")) as folder:
            return any(_names(entry.path, patient) for entry in archives.unpack_zip(path, Path(folder)).files)
    return False


def _names(path: Path, patient: Patient) -> bool:
    with suppress(InputError, DoubtError):
        source = read_header(path).provenance
        return source.patient_id == patient.dicom_id and find_patient(patient.department_id, source) == patient
    return False
