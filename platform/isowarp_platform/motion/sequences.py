"""Finding the cine or the 4DCT that a volume belongs to. Staging keeps each frame or phase as a volume of its own."""

from collections.abc import Iterable
from dataclasses import dataclass

from isowarp.errors import InputError
from isowarp.geometry.cine import FEWEST_FRAMES
from isowarp.io import dicom
from isowarp.io.dicom.splitting import grouped
from isowarp.io.sequences import check_whole
from isowarp_platform import storage
from isowarp_platform.patients.models import Volume, VolumeState
from isowarp_platform.patients.volumes import describe
from isowarp_platform.registrations.services import check_ready


@dataclass(frozen=True)
class InTime:
    volumes: list[Volume]
    described: list[dicom.Volume]
    """The same, as the library's readers take them."""

    def intact(self) -> list[dicom.Volume]:
        for path in {header.path for volume in self.described for header in volume.headers}:
            storage.intact(path, path.name)
        return self.described


def likely_sequences(volumes: Iterable[Volume]) -> list[list[Volume]]:
    """From their rows alone, for a form: the volumes of one series, or else a study's series of one size."""
    by_series = grouped(volumes, lambda volume: (volume.series_id, str(volume.shape))).values()
    alone = [volume for group in by_series if len(group) < FEWEST_FRAMES for volume in group]
    by_study = grouped(alone, lambda v: (v.series.study_id, v.frame_of_reference, v.modality, str(v.shape))).values()
    return [group for group in (*by_series, *by_study) if len(group) >= FEWEST_FRAMES]


def sequence_of(volume: Volume) -> InTime:
    """Raises InputError unless it has enough frames, all whole and in one place."""
    check_ready(volume, "chosen")
    current = volume.patient.volumes.exclude(state=VolumeState.SUPERSEDED).select_related("patient")
    candidates = current.filter(series_id=volume.series_id)
    if candidates.count() == 1:
        candidates = current.filter(series__study_id=volume.series.study_id, modality=volume.modality)
    found = in_time(candidates, volume)
    if len(found.volumes) < FEWEST_FRAMES:
        raise InputError(
            f"Motion needs at least {FEWEST_FRAMES} frames or phases at the same slice positions, and the chosen "
            f"volume is one of {max(len(found.volumes), 1)}."
        )
    check_whole(found.described, "frames")
    return found


def in_time(volumes: Iterable[Volume], member: Volume | None = None) -> InTime:
    """Those that form one sequence with `member`, by default the first, in order of time."""
    rows = {_place(volume): volume for volume in volumes}
    headers: dict[str, dicom.Header] = {}
    for volume in rows.values():
        if not headers.keys() >= set(volume.files):
            headers |= {header.path.name: header for header in describe(volume).headers}
    found = {(v.slices[0].header.path.name, v.slices[0].index): v for v in dicom.find_volumes(headers.values()).volumes}
    ours = found.get(_place(member) if member else next(iter(rows)))
    group = ours.time.group if ours and ours.time else None
    order = sorted((v.time.index, place) for place, v in found.items() if v.time and v.time.group == group)
    places = [place for _, place in order if place in rows]
    return InTime([rows[place] for place in places], [found[place] for place in places])


def _place(volume: Volume) -> tuple[str, int]:
    sha256, frame = volume.slices[0]
    return sha256, frame
