"""The regular grid for a stack of parallel slices, worked out from their positions alone.

GantryDetectorTilt, SpacingBetweenSlices, SliceLocation and PatientPosition play no part: their signs vary by vendor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from isowarp.geometry import Grid, Matrix
from isowarp.io.dicom.frames import Frame
from isowarp.io.dicom.header import Header

Floats = NDArray[np.float64]

TOLERANCE_MM = 0.095
"""How far a slice may lie from the grid plane that holds it."""
_MOST_PLANES_PER_SLICE = 8


@dataclass(frozen=True)
class Slice:
    """One frame of one file."""

    header: Header
    index: int = 0

    @property
    def frame(self) -> Frame:
        return self.header.frames[self.index]

    @property
    def plane(self) -> tuple[float, ...]:
        """What the slices of one volume have in common: size, pixel spacing and orientation."""
        return (self.header.rows, self.header.columns, *self.frame.pixel_spacing_mm, *self.frame.orientation)


@dataclass(frozen=True)
class Placement:
    grid: Grid
    resampled: bool
    gaps: tuple[int, ...]
    """Slices are missing after each of these."""
    missing_slices: int
    notes: tuple[str, ...]


def axes_of(frame: Frame) -> Matrix:
    """Unit vectors along (slice, row, column), squared up, because files round their cosines."""
    return _axes(frame.orientation).copy()


@lru_cache
def _axes(orientation: tuple[float, ...]) -> Matrix:
    along_row, down_column = np.reshape(orientation, (2, 3))
    along_row = along_row / np.linalg.norm(along_row)
    normal = np.cross(along_row, down_column)
    normal /= np.linalg.norm(normal)
    return np.asarray(np.array([normal, np.cross(normal, along_row), along_row]) + 0.0)  # adding 0 turns −0 into 0


def offsets_mm(slices: Sequence[Slice]) -> Floats:
    """Each slice's position relative to the first, along (slice, row, column)."""
    positions = np.array([item.frame.position_mm for item in slices])
    return np.asarray((positions - positions[0]) @ axes_of(slices[0].frame).T)


def place(slices: Sequence[Slice]) -> Placement:
    """For slices at distinct positions, in order along their normal."""
    header, first = slices[0].header, slices[0].frame
    axes, offsets = axes_of(first), offsets_mm(slices)
    depths, pixel_mm = offsets[:, 0], np.array(first.pixel_spacing_mm)
    shape, start = np.array([len(slices), header.rows, header.columns]), np.zeros(3)
    step = depths[-1] / (len(slices) - 1) if len(slices) > 1 else first.thickness_mm or 1.0
    sheared = np.linalg.norm(offsets[:, 1:], axis=1).max() > TOLERANCE_MM
    uneven = np.abs(depths - step * np.arange(len(slices))).max() > TOLERANCE_MM
    notes, missing = [], {}
    if sheared:
        low, high = np.floor(offsets[:, 1:].min(axis=0) / pixel_mm), np.ceil(offsets[:, 1:].max(axis=0) / pixel_mm)
        start[1:] = low * pixel_mm
        shape[1:] += (high - low).astype(int)
        notes.append(_shear_note(offsets))
    if uneven:
        gaps = np.diff(depths)
        missing = _missing(slices, gaps)
        start[0], step = _common_planes(depths, min(gap / (missing.get(k, 0) + 1) for k, gap in enumerate(gaps)))
        shape[0] = round((depths[-1] - start[0]) / step) + 1
        notes.append(_spacing_note(gaps, step, missing))
    elif first.thickness_mm and step > 1.5 * first.thickness_mm:
        notes.append(f"The slices are {first.thickness_mm:g} mm thick but {step:.3g} mm apart; some may be left out.")
    origin = first.position_mm + start @ axes
    grid = Grid(shape, (step, *pixel_mm), origin, axes, header.provenance.frame_of_reference)
    return Placement(grid, bool(uneven or sheared), tuple(missing), sum(missing.values()), tuple(notes))


def _common_planes(depths: Floats, largest_step: float) -> tuple[float, float]:
    """The start and step of the coarsest planes that pass through every slice, so that none is blurred."""
    span = depths[-1]
    most = max(_MOST_PLANES_PER_SLICE * len(depths), 256)
    for count in range(max(1, min(round(span / largest_step), most)), most + 1):
        planes = np.round(depths * count / span)
        if np.diff(planes).min() < 1:
            continue
        for step, start in ((span / count, 0.0), np.polyfit(planes, depths, 1)):
            if np.abs(start + step * planes - depths).max() <= TOLERANCE_MM:
                return float(start), float(step)
    # Interpolation still puts each slice's content in its true place, between two planes.
    return 0.0, float(span / min(np.ceil(2 * span / np.median(np.diff(depths))), most))


def _missing(slices: Sequence[Slice], gaps: Floats) -> dict[int, int]:
    """How many slices are absent after each slice that is followed by a hole.

    A wide gap is deliberate when the slices there are thicker, or when it repeats at least three times running, unless
    the instance numbers skip as well.
    """
    thickness = np.array([item.frame.thickness_mm or 1.0 for item in slices])
    local_thickness = (thickness[:-1] + thickness[1:]) / 2
    numbers = np.array([item.header.instance_number or 0 for item in slices])
    skips = np.abs(np.diff(numbers))
    in_order = abs(np.sign(np.diff(numbers)).sum()) == len(gaps)
    usual = int(np.argsort(gaps)[(len(gaps) - 1) // 4])
    expected = gaps[usual] * np.maximum(local_thickness / local_thickness[usual], 1)
    runs = [len(list(run)) for _, run in groupby(np.round(gaps / gaps[usual], 1))]
    sustained = np.repeat(runs, runs) >= 3
    if in_order and skips.min() == 1 and np.allclose(gaps / skips, gaps.min(), rtol=0.02):
        return {int(index): int(skips[index]) - 1 for index in np.flatnonzero(skips > 1)}
    holes = (gaps > 1.5 * expected) & (~sustained | (in_order & (skips > skips.min())))
    return {int(index): round(gaps[index] / expected[index]) - 1 for index in np.flatnonzero(holes)}


def _shear_note(offsets: Floats) -> str:
    tilt = np.degrees(np.arctan2(np.linalg.norm(offsets[-1, 1:]), offsets[-1, 0]))
    how = f"tilted by {tilt:.1f}°" if tilt >= 0.05 else "shifted within their planes"
    return f"The slices are {how}, and were resampled onto a rectangular grid."


def _spacing_note(gaps: Floats, step: float, missing: dict[int, int]) -> str:
    spread = " to ".join(dict.fromkeys(f"{gap:.3g}" for gap in (gaps.min(), gaps.max()))) + " mm apart"
    if not missing:
        return f"The slices are unevenly spaced, {spread}, and were resampled every {step:.3g} mm."
    count = sum(missing.values())
    return f"{'One slice is' if count == 1 else f'About {count} slices are'} missing: the others lie {spread}."
