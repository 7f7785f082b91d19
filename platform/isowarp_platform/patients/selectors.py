from dataclasses import dataclass
from datetime import date
from uuid import UUID

from django.db.models import Count, F, OrderBy, Prefetch, Q, QuerySet
from django.shortcuts import get_object_or_404

from isowarp_platform.accounts.access import Action, department_ids, require
from isowarp_platform.accounts.models import User
from isowarp_platform.jobs.models import ACTIVE, JobState
from isowarp_platform.patients.models import (
    Conflict,
    Outcome,
    Patient,
    Series,
    Study,
    Upload,
    UploadFile,
    Volume,
    VolumeState,
)
from isowarp_platform.periods import within
from isowarp_platform.radiotherapy.models import RtObject, uploaded_in
from isowarp_platform.searching import MOST_WORDS, equal_to

UPLOAD_STATES = {
    "unfinished": Q(job=None, expired=False),
    "staging": Q(job__state__in=ACTIVE),
    "finished": Q(job__state=JobState.SUCCEEDED),
    "stopped": Q(job__state__in=[JobState.FAILED, JobState.CANCELLED]),
    "expired": Q(expired=True),
}


def list_patients(
    user: User,
    *,
    search: str = "",
    department_id: UUID | None = None,
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[Patient]:
    """Newest first. Every word of `search` must occur in a name or the ID."""
    patients = Patient.objects.filter(within("created_at", since, until), department_id__in=department_ids(user))
    patients = patients.filter(equal_to(department_id=department_id))
    for word in search.casefold().replace(",", " ").replace("\0", " ").split()[:MOST_WORDS]:
        patients = patients.filter(search_text__contains=word)
    return patients.select_related("department").order_by("-created_at")


def get_patient(user: User, patient_id: UUID) -> Patient:
    return get_object_or_404(list_patients(user), id=patient_id)


def list_series(user: User) -> QuerySet[Series]:
    """With their current `volumes`."""
    return _all_series().filter(study__patient__department_id__in=department_ids(user))


def list_studies(user: User, patient: Patient) -> QuerySet[Study]:
    """With their `series`, and those with their current `volumes`."""
    studies = Study.objects.filter(patient=patient, patient__department_id__in=department_ids(user))
    return studies.order_by(*_ascending("date", "created_at")).prefetch_related(Prefetch("series", list_series(user)))


def list_volumes(user: User, patient: Patient) -> QuerySet[Volume]:
    """The volumes that can be registered, oldest scan first."""
    volumes = _volumes(user).filter(patient=patient, state=VolumeState.READY)
    return volumes.order_by(*_ascending("series__date", "series__number", "created_at"))


def get_volume(user: User, volume_id: UUID) -> Volume:
    """Any volume, also a held or superseded one."""
    return get_object_or_404(_volumes(user), id=volume_id)


def list_uploads(
    user: User, *, search: str = "", state: str = "", since: date | None = None, until: date | None = None
) -> QuerySet[Upload]:
    """Newest first. `search` matches a patient that it brought files for, and `state` is one of `UPLOAD_STATES`."""
    uploads = Upload.objects.filter(within("created_at", since, until), department_id__in=department_ids(user))
    uploads = uploads.filter(UPLOAD_STATES[state]) if state else uploads
    if search.strip():
        files = UploadFile.objects.filter(series__study__patient__in=list_patients(user, search=search).values("id"))
        uploads = uploads.filter(id__in=files.values("upload_id"))
    return uploads.select_related("department", "created_by", "job").order_by("-created_at")


def get_upload(user: User, upload_id: UUID) -> Upload:
    return get_object_or_404(list_uploads(user), id=upload_id)


def list_upload_files(user: User, upload: Upload, *, outcome: str = "") -> QuerySet[UploadFile]:
    files = UploadFile.objects.filter(upload=upload, upload__department_id__in=department_ids(user))
    return files.filter(equal_to(outcome=outcome)).order_by("name", "id")


def list_conflicts(user: User, *, unresolved: bool = False) -> QuerySet[Conflict]:
    conflicts = Conflict.objects.filter(upload__department_id__in=department_ids(user))
    conflicts = conflicts.filter(resolution="") if unresolved else conflicts
    return conflicts.select_related("patient", "upload", "resolved_by").order_by("created_at")


def get_conflict(user: User, conflict_id: UUID) -> Conflict:
    return get_object_or_404(list_conflicts(user), id=conflict_id)


@dataclass(frozen=True)
class UploadReport:
    """What became of an upload's files. A zip counts as the files in it."""

    waiting: int
    taken: int
    already_there: int
    in_conflict: int
    set_aside: QuerySet[UploadFile]
    """Each with its `name` and `reason`."""
    conflicts: list[Conflict]
    series: list[Series]
    """Those that the files joined or were in already, with `study.patient`, `notes` and `volumes`."""
    notes: list[str]
    """On the structure sets, doses, plans and REGs that were kept, but cannot be used or are not firmly linked."""

    @property
    def patients(self) -> list[Patient]:
        return list(dict.fromkeys(series.study.patient for series in self.series))


def upload_report(user: User | None, upload: Upload) -> UploadReport:
    require(user, Action.VIEW, upload.department_id)
    files = upload.files.all()
    counts = dict(files.values_list("outcome").annotate(Count("id")))
    noted = RtObject.objects.filter(uploaded_in(upload)).exclude(problem="", link_note="")
    return UploadReport(
        waiting=counts.get(Outcome.WAITING, 0),
        taken=counts.get(Outcome.TAKEN, 0),
        already_there=counts.get(Outcome.ALREADY_THERE, 0),
        in_conflict=counts.get(Outcome.CONFLICT, 0),
        set_aside=files.filter(outcome=Outcome.SET_ASIDE).order_by("name", "id"),
        conflicts=list(upload.conflicts.select_related("patient", "resolved_by").order_by("created_at")),
        series=list(_all_series().filter(id__in=files.values("series_id"))),
        notes=[
            f"{found.get_kind_display()} “{found.label}”: {found.problem or found.link_note}"
            for found in noted.order_by("created_at")
        ],
    )


def _all_series() -> QuerySet[Series]:
    current = Prefetch("volumes", Volume.objects.exclude(state=VolumeState.SUPERSEDED))
    series = Series.objects.order_by(*_ascending("date", "number", "created_at"))
    return series.select_related("study__patient").prefetch_related(current)


def _ascending(*fields: str) -> list[OrderBy]:
    """Left to themselves, SQLite puts a missing value first and PostgreSQL last."""
    return [F(field).asc(nulls_first=True) for field in fields]


def _volumes(user: User) -> QuerySet[Volume]:
    volumes = Volume.objects.filter(patient__department_id__in=department_ids(user))
    return volumes.select_related("series__study", "patient")
