"""Things that move: frames or marker positions in time, and the phases of a breath."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.geometry.grid import Grid, Points
from isowarp.geometry.image import Image, Voxels
from isowarp.geometry.provenance import Provenance

Seconds = NDArray[np.float64]

FEWEST_FRAMES = 4


def _checked_times(times_s: Seconds, count: int, things: str) -> Seconds:
    times_s = np.asarray(times_s, np.float64)
    if count < FEWEST_FRAMES:
        raise InputError(f"Motion needs at least {FEWEST_FRAMES} {things}, and there {_are(count)}.")
    if times_s.shape != (count,) or not np.isfinite(times_s).all():
        raise InputError(f"Each of the {count} {things} needs a time in seconds.")
    if len(back := np.flatnonzero(np.diff(times_s) <= 0)):
        raise InputError(f"The times of the {things} must increase, and number {back[0] + 1} (from 0) does not.")
    return times_s


def _are(count: int) -> str:
    return "is 1" if count == 1 else f"are {count}"


@dataclass(frozen=True, eq=False)
class Cine:
    """One slice or one volume at a series of times, which need not be evenly spaced."""

    frames: Voxels = field(repr=False)
    """Shape (time, *grid.shape)."""
    grid: Grid
    times_s: Seconds = field(repr=False)
    modality: str = ""
    provenance: Provenance | None = field(default=None, repr=False)
    image_uids: tuple[frozenset[str], ...] = field(default=(), repr=False)
    """The DICOM images of each frame, by which contours name the frame that they were drawn on."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", np.asarray(self.frames, np.float32))
        if self.frames.shape[1:] != self.grid.shape:
            raise InputError(f"The frames have shape {self.frames.shape[1:]}, but their grid has {self.grid.shape}.")
        object.__setattr__(self, "times_s", _checked_times(self.times_s, len(self.frames), "frames"))
        if not np.isfinite(self.frames).all():
            raise InputError("The cine has NaN or infinite voxels.")

    @classmethod
    def of(cls, images: Sequence[Image], times_s: Sequence[float] | Seconds) -> "Cine":
        check_one_place([image.grid for image in images], "frames")
        first = images[0]
        frames = np.stack([image.voxels for image in images])
        return cls(frames, first.grid, np.asarray(times_s), first.modality, first.provenance)

    def __len__(self) -> int:
        return len(self.frames)

    def image(self, index: int) -> Image:
        return Image(self.frames[index], self.grid, self.modality)

    def part(self, frames: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Cine":
        uids = tuple(self.image_uids[k] for k in np.arange(len(self))[frames]) if self.image_uids else ()
        return Cine(self.frames[frames], self.grid, self.times_s[frames], self.modality, self.provenance, uids)


@dataclass(frozen=True, eq=False)
class Phases:
    """The volumes of a 4DCT or 4D MR, in order through one breath."""

    images: tuple[Image, ...] = field(repr=False)
    percents: tuple[float, ...]

    def __post_init__(self) -> None:
        _checked_times(np.array(self.percents), len(self.images), "phases")
        if self.percents[0] < 0 or self.percents[-1] - self.percents[0] >= 100:
            raise InputError("The phases must lie within one breath, from 0% to below 100%.")
        check_one_place([image.grid for image in self.images], "phases")

    def index_of(self, percent: float) -> int:
        if percent not in self.percents:
            known = ", ".join(f"{value:g}" for value in self.percents)
            raise InputError(f"There is no phase {percent:g}%; there are {known}.")
        return self.percents.index(percent)


@dataclass(frozen=True, eq=False)
class Trace:
    """Where one or more markers were, in mm."""

    positions_mm: Points = field(repr=False)
    """Shape (time, coordinates)."""
    times_s: Seconds = field(repr=False)
    names: tuple[str, ...] = ("x", "y", "z")
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "positions_mm", np.asarray(self.positions_mm, np.float64))
        if self.positions_mm.shape[1:] != (len(self.names),) or not np.isfinite(self.positions_mm).all():
            raise InputError("A trace holds one number for each of its named coordinates at each time.")
        object.__setattr__(self, "times_s", _checked_times(self.times_s, len(self.positions_mm), "samples"))


def check_one_place(grids: Sequence[Grid], things: str) -> None:
    if not grids:
        raise InputError(f"There are no {things}.")
    if odd := [index for index, grid in enumerate(grids) if not grid.matches(grids[0], tolerance_mm=0.1)]:
        raise InputError(
            f"The {things} have mixed slice positions or sizes: number {odd[0]} (from 0) is not where the first is."
        )
