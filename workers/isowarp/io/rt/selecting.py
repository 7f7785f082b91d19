"""Taking structures out of an RTSTRUCT or a SEG that we wrote, and leaving the others exactly as they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom.dataset import Dataset
from pydicom.tag import Tag

from isowarp.errors import InputError
from isowarp.io.dicom import short_text


@dataclass(frozen=True)
class Selection:
    """Structures by name. One that is in neither list is left out."""

    kept: Sequence[str]
    left_out: Sequence[str]

    def apply(self, dataset: Dataset) -> bool:
        """False if nothing remains. Objects that hold no structures stay whole."""
        kept, left_out = ({short_text(name, 64).strip() for name in names} for names in (self.kept, self.left_out))
        if kept & left_out:
            raise InputError("An accepted and a rejected structure have names that DICOM cannot tell apart.")
        if dataset.Modality == "RTSTRUCT":
            return _keep_regions(dataset, kept)
        return _keep_segments(dataset, kept) if dataset.Modality == "SEG" else True


def _keep_regions(dataset: Dataset, names: set[str]) -> bool:
    dataset.StructureSetROISequence = [roi for roi in dataset.StructureSetROISequence if roi.ROIName.strip() in names]
    numbers = {roi.ROINumber for roi in dataset.StructureSetROISequence}
    for keyword in ("ROIContourSequence", "RTROIObservationsSequence"):
        setattr(dataset, keyword, [one for one in dataset[keyword].value if one.ReferencedROINumber in numbers])
    return bool(numbers)


def _keep_segments(dataset: Dataset, names: set[str]) -> bool:
    """Segments and dimension indices must count from one without a gap, so both are numbered anew."""
    dataset.SegmentSequence = [one for one in dataset.SegmentSequence if one.SegmentLabel.strip() in names]
    numbers = {segment.SegmentNumber: number for number, segment in enumerate(dataset.SegmentSequence, start=1)}
    frames = {
        index: frame
        for index, frame in enumerate(dataset.PerFrameFunctionalGroupsSequence)
        if frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber in numbers
    }
    if not frames:
        return False
    for segment in dataset.SegmentSequence:
        segment.SegmentNumber = numbers[segment.SegmentNumber]
    indices = np.array([frame.FrameContentSequence[0].DimensionIndexValues for frame in frames.values()])
    ranks = np.stack([np.unique(column, return_inverse=True)[1] + 1 for column in indices.T], axis=1)
    by_segment = [one.DimensionIndexPointer == Tag("ReferencedSegmentNumber") for one in dataset.DimensionIndexSequence]
    for frame, rank in zip(frames.values(), ranks, strict=True):
        named = frame.SegmentIdentificationSequence[0]
        named.ReferencedSegmentNumber = number = numbers[named.ReferencedSegmentNumber]
        frame.FrameContentSequence[0].DimensionIndexValues = np.where(by_segment, number, rank).tolist()
    dataset.PixelData = _frames(dataset.PixelData, dataset.Rows * dataset.Columns, list(frames))
    dataset.PerFrameFunctionalGroupsSequence, dataset.NumberOfFrames = list(frames.values()), len(frames)
    if dataset.get("SegmentsOverlap") == "YES":
        dataset.SegmentsOverlap = "UNDEFINED"
    return True


def _frames(packed: bytes, bits: int, indices: list[int]) -> bytes:
    """Binary frames follow one another bit by bit, so one need not start on a byte."""
    if bits % 8:
        stream = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
        chosen = np.concatenate([stream[index * bits : (index + 1) * bits] for index in indices])
        kept = np.packbits(chosen, bitorder="little").tobytes()
    else:
        kept = b"".join(packed[index * bits // 8 : (index + 1) * bits // 8] for index in indices)
    return kept + b"\0" * (len(kept) % 2)
