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
from isowarp_platform.patients.volumes import describe_together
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
    found = describe_together(rows := list(volumes), member)
    ours = found[member or rows[0]].time
    times = {row: one.time for row, one in found.items() if one.time and ours and one.time.group == ours.group}
    ordered = sorted(times, key=lambda row: times[row].index)
    return InTime(ordered, [found[row] for row in ordered])
