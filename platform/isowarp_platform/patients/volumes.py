"""Staging's last step, which groups a series' files into viewable volumes, and the way back from a volume to voxels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from isowarp.errors import InputError
from isowarp.geometry import Image, Provenance
from isowarp.geometry.provenance import comparable_name
from isowarp.io import dicom
from isowarp_platform import storage, viewing
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.patients.models import (
    Conflict,
    ConflictKind,
    Instance,
    Outcome,
    Resolution,
    Series,
    Upload,
    Volume,
    VolumeState,
)
from isowarp_platform.patients.services import printable


class SeriesChangedError(Exception):
    """Another upload changed or grouped the series while this one was reading it."""


def ungrouped_series(upload: Upload) -> QuerySet[Series]:
    touched = Series.objects.filter(Q(changed_by=upload) | Q(id__in=upload.files.values("series_id")))
    return touched.exclude(grouped_revision=F("revision")).select_related("study__patient")


def regroup(attempt: Attempt, upload: Upload, series: Series) -> None:
    """Bring the series' volumes up to date. One whose files are unchanged stays; any other is superseded."""
    headers = _headers(upload.department_id, series.instances.filter(replaced=False))
    contents = dicom.find_volumes(header for header in headers if not header.is_xray)
    reasons = {item.path.name: item.reason for item in contents.set_aside}
    current = set(series.volumes.exclude(state=VolumeState.SUPERSEDED).values_list("sha256", flat=True))
    kept, new = [], []
    for found in contents.volumes:
        volume = _row(series, found)
        try:
            if volume.sha256 not in current:
                viewing.write_volume(attempt.scratch / str(volume.id), dicom.load_volume(found))
                new.append(volume)
            kept.append(volume.sha256)
        except InputError as error:
            reasons |= dict.fromkeys(volume.files, str(error))
    reasons = {sha256: printable(reason) for sha256, reason in reasons.items()}
    with ExitStack() as stack:
        for volume in new:
            stack.enter_context(storage.moved(attempt.scratch / str(volume.id), volume.viewer_folder))
        with attempt.publishing():
            _mark_grouped(series, len(headers), reasons)
            _supersede(series.volumes.exclude(sha256__in=kept))
            Volume.objects.bulk_create(new)
            Conflict.objects.bulk_create(_gap(upload, volume) for volume in new if volume.state == VolumeState.HELD)
            _report_left_out(upload, reasons)


def describe(volume: Volume) -> dicom.Volume:
    """The grid and DICOM identity of exactly the files that the volume was made of, without opening them."""
    return describe_together([volume])[volume]


def describe_together(volumes: Sequence[Volume], needed: Volume | None = None) -> dict[Volume, dicom.Volume]:
    """Volumes of one patient. Those that are frames or phases of one another know their place in time.

    If only one is `needed`, others whose files form no such volume here are left out.
    """
    files = {sha256 for volume in volumes for sha256 in volume.files}
    instances = Instance.objects.filter(series_id__in={volume.series_id for volume in volumes}, sha256__in=files)
    contents = dicom.find_volumes(_headers(volumes[0].patient.department_id, instances))
    found = {storage.json_sha256(_slices(one)): one for one in contents.volumes}
    if not all(volume.sha256 in found for volume in ([needed] if needed else volumes)):
        raise InputError("This version of Isowarp groups the volume's files differently from the one that staged them.")
    return {volume: found[volume.sha256] for volume in volumes if volume.sha256 in found}


def load_image(volume: Volume) -> Image:
    """The volume's voxels, whatever its series has gained or lost since."""
    for sha256 in volume.files:
        storage.intact(storage.original_path(volume.patient.department_id, sha256), sha256)
    return dicom.load_volume(describe(volume))


def load_pair(fixed: Volume, moving: Volume) -> tuple[Image, Image]:
    """Two volumes of one patient. A person may have joined two spellings of their name, which the library refuses."""
    first, second = load_image(fixed), load_image(moving)
    if fixed.patient_id == moving.patient_id and first.provenance and second.provenance:
        second = replace(second, provenance=named_as(first.provenance, second.provenance))
    return first, second


def named_as(ours: Provenance, source: Provenance) -> Provenance:
    """`source` under the spelling of `ours`, for two objects that staging gave to one patient."""
    return replace(
        source, patient_name=ours.patient_name, birth_date=ours.birth_date, patient_id_issuer=ours.patient_id_issuer
    )


def _headers(department_id: UUID, instances: QuerySet[Instance]) -> list[dicom.Header]:
    """Under one name, because the library would split a series by spellings that a person has joined."""
    records = dict(instances.order_by("created_at").values_list("sha256", "header"))
    headers = [
        dicom.Header.from_record(record).at(storage.original_path(department_id, sha256))
        for sha256, record in records.items()
    ]
    if len({comparable_name(header.provenance.patient_name) for header in headers}) < 2:
        return headers
    name = headers[0].provenance.patient_name
    return [replace(header, provenance=replace(header.provenance, patient_name=name)) for header in headers]


def _slices(found: dicom.Volume) -> list[list[str | int]]:
    return [[item.header.path.name, item.index] for item in found.slices]


def _row(series: Series, found: dicom.Volume) -> Volume:
    slices = _slices(found)
    return Volume(
        series=series,
        patient=series.study.patient,
        state=VolumeState.HELD if found.missing_slices else VolumeState.READY,
        slices=slices,
        sha256=storage.json_sha256(slices),
        part=found.label.removeprefix(series.description).strip(", "),
        modality=found.modality,
        shape=found.grid.shape,
        spacing_mm=found.grid.spacing,
        frame_of_reference=found.grid.frame_of_reference,
        notes=found.notes,
    )


def _mark_grouped(series: Series, instance_count: int, reasons: dict[str, str]) -> None:
    notes = [
        f"{'One file is' if count == 1 else f'{count} files are'} in no volume. {reason}"
        for reason, count in Counter(reasons.values()).items()
    ]
    as_read = Series.objects.filter(id=series.id, revision=series.revision, grouped_revision=series.grouped_revision)
    if not as_read.update(grouped_revision=series.revision, instance_count=instance_count, notes=notes):
        raise SeriesChangedError


def _supersede(volumes: QuerySet[Volume]) -> None:
    open_conflicts = Conflict.objects.filter(volume__in=volumes, resolution="")
    open_conflicts.update(resolution=Resolution.SUPERSEDED, resolved_at=timezone.now())
    volumes.update(state=VolumeState.SUPERSEDED)


def _gap(upload: Upload, volume: Volume) -> Conflict:
    message = f"{volume.label} of {volume.patient.label} is incomplete. {' '.join(volume.notes)}"
    return Conflict(
        upload=upload, kind=ConflictKind.MISSING_SLICES, patient=volume.patient, volume=volume, message=message
    )


def _report_left_out(upload: Upload, reasons: dict[str, str]) -> None:
    hashes = defaultdict(list)
    for sha256, reason in reasons.items():
        hashes[reason].append(sha256)
    for reason, group in hashes.items():
        upload.files.filter(sha256__in=group, outcome=Outcome.TAKEN).update(outcome=Outcome.SET_ASIDE, reason=reason)
