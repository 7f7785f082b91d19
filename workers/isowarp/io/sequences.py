"""Reading a cine or the phases of a breath, from DICOM or from one 4D file."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Voxels
from isowarp.geometry.cine import FEWEST_FRAMES, Cine, Phases, Seconds, check_one_place
from isowarp.io import limits
from isowarp.io.reading import files_at, is_research_file

if TYPE_CHECKING:
    from isowarp.io.dicom import Contents, Volume

logger = logging.getLogger(__name__)

_NO_TIMES = "give the time between frames"


def read_cine(path: str | Path, series: int | str | None = None, *, frame_ms: float | None = None) -> Cine:
    """Read a DICOM cine or dynamic series (a folder, zip or file), or a 4D NIfTI, NRRD or MetaImage file.

    `series` chooses among several, by number (from 1) or by part of the label. `frame_ms` is the time between frames,
    for files that do not give it; it overrides those that do.
    """
    path = Path(path)
    if not is_research_file(path):
        with _sequence_at(path, series) as volumes:
            return load_cine(volumes, frame_ms)
    frames, grid, step, in_seconds = _read_4d(path)
    # Writers that are not told a step put 1, and a larger number without a unit may be seconds or milliseconds.
    if frame_ms is None and not (0 < step < np.inf and (in_seconds or step < 1)):
        raise InputError(f"The file does not say when its frames were taken (its step is {step:g}); {_NO_TIMES}.")
    if frame_ms is None and step == 1:
        logger.warning("The file's frames are 1 s apart, which is also what writers put when they are not told.")
    return Cine(frames, grid, _evenly(len(frames), 1000 * step if frame_ms is None else frame_ms))


def read_phases(path: str | Path, series: int | str | None = None) -> Phases:
    """Read a 4DCT or 4D MR. Volumes that name no phase are taken as evenly spread over one breath."""
    path = Path(path)
    if not is_research_file(path):
        with _sequence_at(path, series) as volumes:
            return load_phases(volumes)
    frames, grid, _, _ = _read_4d(path)
    return Phases(tuple(Image(frame, grid) for frame in frames), _spread(len(frames)))


def load_cine(volumes: Sequence["Volume"], frame_ms: float | None = None) -> Cine:
    """From one sequence's volumes, in order."""
    from isowarp.io.dicom import load_volume

    check_whole(volumes, "frames")
    times_s = frame_times(volumes, frame_ms)
    first = volumes[0]
    if any(volume.placement.resampled for volume in volumes):
        frames = np.stack([load_volume(volume).voxels for volume in volumes])
    else:
        # As one tall stack, because a multi-frame file would otherwise be opened once for each of its frames.
        slices = tuple(item for volume in volumes for item in volume.slices)
        tall = replace(first.placement, grid=replace(first.grid, shape=(len(slices), *first.grid.shape[1:])))
        frames = load_volume(replace(first, slices=slices, placement=tall)).voxels.reshape(-1, *first.grid.shape)
    uids = tuple(frozenset(header.sop_instance_uid for header in volume.headers) for volume in volumes)
    return Cine(frames, first.grid, times_s, first.modality, first.provenance, uids)


def frame_times(volumes: Sequence["Volume"], frame_ms: float | None = None) -> Seconds:
    _check_one_heartbeat(volumes)
    if frame_ms is not None:
        return _evenly(len(volumes), frame_ms)
    stated = [volume.time.seconds for volume in volumes if volume.time and volume.time.seconds is not None]
    if len(stated) < len(volumes) or min(np.diff(stated), default=1) <= 0:
        raise InputError(f"The files do not give each frame a time of its own, in order; {_NO_TIMES}.")
    return np.array(stated)


def _check_one_heartbeat(volumes: Sequence["Volume"]) -> None:
    """Frames are sorted by trigger time, which starts again at each beat of a real-time series."""
    frames = [volume.slices[0].frame for volume in volumes]
    triggers_s = [frame.trigger_ms / 1000 for frame in frames if frame.trigger_ms is not None]
    clock_s = [frame.acquired_s for frame in frames if frame.acquired_s is not None]
    timed_twice = len(triggers_s) == len(set(clock_s)) == len(frames)
    if timed_twice and clock_s != sorted(clock_s) and np.ptp(clock_s) > 2 * max(triggers_s):
        raise InputError(
            "The frames span several heartbeats, so their trigger times put them out of order; "
            "export them without trigger times, or as a 4D NIfTI."
        )


def load_phases(volumes: Sequence["Volume"]) -> Phases:
    from isowarp.io.dicom import load_volume

    check_whole(volumes, "phases")
    stated = tuple(v.time.phase_percent for v in volumes if v.time and v.time.phase_percent is not None)
    percents = stated if len(stated) == len(volumes) else _spread(len(volumes))
    return Phases(tuple(map(load_volume, volumes)), percents)


def _read_4d(path: Path) -> tuple[Voxels, Grid, float, bool]:
    from isowarp.io import itk

    found = itk.read_frames(path)
    if len(found[0]) == 1:
        raise InputError("The file holds one volume, and motion needs a 4D file with time as its fourth axis.")
    return found


def _evenly(count: int, frame_ms: float) -> Seconds:
    if not 0 < frame_ms < 600_000:
        raise InputError("The time between frames must lie between 0 and 600,000 ms.")
    return np.asarray(np.arange(count) * frame_ms / 1000, np.float64)


def _spread(count: int) -> tuple[float, ...]:
    return tuple(round(100 * index / count, 2) for index in range(count))


def check_whole(volumes: Sequence["Volume"], things: str) -> None:
    if gapped := [index for index, volume in enumerate(volumes) if volume.missing_slices]:
        raise InputError(f"The {things} have mixed slice positions: number {gapped[0]} (from 0) lacks some slices.")
    check_one_place([volume.grid for volume in volumes], things)
    limits.check_voxels((len(volumes), *volumes[0].grid.shape))


@contextmanager
def _sequence_at(path: Path, wanted: int | str | None) -> Iterator[list["Volume"]]:
    from isowarp.io.dicom import scan_files

    with files_at(path) as files:
        contents = scan_files(files)
        if damaged := [item for item in contents.set_aside if item.damaged]:
            raise InputError(f"{damaged[0].path.name}: {damaged[0].reason}")
        groups = defaultdict(list)
        for _, _, volume in sorted((v.time.group, v.time.index, v) for v in contents.volumes if v.time):
            groups[volume.time.group if volume.time else ""].append(volume)
        if not groups:
            raise InputError(_why_none(contents))
        numbered = dict(enumerate(sorted(groups.values(), key=lambda group: group[0].label), start=1))
        words = str(wanted).casefold()
        chosen = [group for number, group in numbered.items() if wanted is None or words == str(number)]
        chosen = chosen or [group for group in numbered.values() if words in group[0].label.casefold()]
        if len(chosen) != 1:
            listing = "; ".join(f"{n}: “{group[0].label}”, {len(group)} frames" for n, group in numbered.items())
            raise InputError(f"Choose one sequence by its number or label (--series); there are: {listing[:600]}.")
        yield chosen[0]


def _why_none(contents: "Contents") -> str:
    reasons = [item.reason for item in contents.set_aside if not item.reason.startswith("The file is ")]
    if any("at each position" in reason for reason in reasons):
        return "The frames have mixed slice positions: some positions have more frames than others."
    if contents.volumes:
        return (
            f"No sequence in time was found: motion needs at least {FEWEST_FRAMES} frames at the same slice position, "
            "and these images have mixed slice positions or are a single frame."
        )
    return f"No sequence in time was found. {reasons[0] if reasons else 'The input holds no DICOM images.'}"
