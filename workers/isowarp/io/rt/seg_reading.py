"""Reading SEG. Each frame is placed by its own position, because files omit empty frames and order the rest freely."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from pydicom.dataset import Dataset
from skimage.color import lab2rgb

from isowarp.errors import InputError
from isowarp.geometry import Grid, Points
from isowarp.geometry.stacking import group_by_plane, stack
from isowarp.geometry.structures import Colour, Structure
from isowarp.geometry.tracing import trace
from isowarp.io.dicom.frames import read_frames
from isowarp.io.dicom.pixels import Stored, stored_frames
from isowarp.io.dicom.placement import axes_of
from isowarp.io.dicom.values import integer, items, number, numbers, text


def read_segments(dataset: Dataset, frame_of_reference: str, slices: Points | None) -> tuple[Structure, ...]:
    """Binary, fractional (at half of the maximum) or label-map segments, traced so that they fill the same voxels."""
    frames = read_frames(dataset)
    if not frames or not dataset.get("PixelData"):
        raise InputError("The SEG file has no frames that are placed in the patient.")
    kind = text(dataset, "SegmentationType")
    half = (integer(dataset, "MaximumFractionalValue") or 255) / 2 if kind == "FRACTIONAL" else 0.5
    shared = items(dataset, "SharedFunctionalGroupsSequence")
    per_frame = items(dataset, "PerFrameFunctionalGroupsSequence") or shared
    contours: defaultdict[int | None, list[Points]] = defaultdict(list)
    packed = integer(dataset, "BitsAllocated") == 1 and not dataset.file_meta.TransferSyntaxUID.is_compressed
    if packed:
        shape = (len(frames), integer(dataset, "Rows") or 0, integer(dataset, "Columns") or 0)
        pixels = _unpacked(dataset.PixelData, *shape)
    else:
        pixels = stored_frames(dataset, range(len(frames)))
    for frame, groups, stored in zip(frames, per_frame, pixels, strict=True):
        grid = Grid((1, *stored.shape), (1, *frame.pixel_spacing_mm), frame.position_mm, axes_of(frame))
        if kind == "LABELMAP":
            masks = {int(label): stored == label for label in np.unique(stored)}
        else:
            named = _groups([groups, *shared], "SegmentIdentificationSequence")
            if not named:
                raise InputError("The SEG file does not say which segment each frame belongs to.")
            masks = {integer(named[0], "ReferencedSegmentNumber") or 0: stored > half}
        for label, mask in masks.items():
            contours[label] += trace("", mask[None], grid).contours

    measures = _groups([*shared, per_frame[0]], "PixelMeasuresSequence")
    spacing_mm = abs(number(measures[0], "SpacingBetweenSlices") or 0) if measures else 0
    planes = {label: group_by_plane(found) for label, found in contours.items() if found}
    if not all(planes.values()):
        raise InputError("The frames of a segment are not parallel.")
    companions = [own for own in planes.values() if own]
    structures = []
    for segment in items(dataset, "SegmentSequence"):
        label = integer(segment, "SegmentNumber") or 0
        if kind == "LABELMAP" and label == (integer(dataset, "PixelPaddingValue") or 0):
            continue
        own = planes.get(label)
        thickness_mm = spacing_mm or (frames[0].thickness_mm if own and len(own.levels_mm) < 3 else None)
        structures.append(
            Structure(
                name=text(segment, "SegmentLabel"),
                slabs=stack(own, companions, slices, thickness_mm) if own else (),
                normal=own.normal if own else (0.0, 0.0, 1.0),
                frame_of_reference=frame_of_reference,
                number=label,
                colour=_colour(segment),
            )
        )
    return tuple(structures)


def _unpacked(packed: bytes, frames: int, rows: int, columns: int) -> Iterator[Stored]:
    """A frame starts at the bit after the one before it, which need not start a byte."""
    stored, size = np.frombuffer(packed, np.uint8), rows * columns
    for index in range(frames):
        first, skip = divmod(index * size, 8)
        bits = np.unpackbits(stored[first : first + size // 8 + 2], bitorder="little")
        yield bits[skip : skip + size].reshape(rows, columns)


def _groups(sources: list[Dataset], keyword: str) -> list[Dataset]:
    return [group for source in sources for group in items(source, keyword)]


def _colour(segment: Dataset) -> Colour | None:
    stored = numbers(segment, "RecommendedDisplayCIELabValue")
    if len(stored) != 3:
        return None
    lab = np.array(stored) / 65535 * (100, 255, 255) - (0, 128, 128)
    red, green, blue = np.rint(255 * lab2rgb(lab)).astype(int).tolist()
    return (red, green, blue)
