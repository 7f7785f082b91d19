"""What every radiotherapy object shares: opening one, its review mark, and its references to images."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from isowarp.errors import InputError
from isowarp.geometry import Grid, Provenance
from isowarp.geometry.provenance import SliceReference
from isowarp.io.damage import refusing
from isowarp.io.dicom import copy_value, decimal_strings, new_dataset, open_dataset, short_text
from isowarp.io.dicom.values import text


class Series(Protocol):
    """An image, of which only the place and the identity matter: an `Image`, or a `Volume` that was never loaded."""

    @property
    def grid(self) -> Grid: ...

    @property
    def provenance(self) -> Provenance | None: ...


@dataclass(frozen=True)
class Review:
    """Where an exported result stands. Anything but "accepted" is written into the object's visible text."""

    state: Literal["unreviewed", "unaccepted", "accepted"] = "unreviewed"
    reviewer: str = ""
    at: datetime | None = None

    def marked(self, words: str, most_bytes: int = 64) -> str:
        """The mark comes first, so that no limit of length can cut it off."""
        return short_text(words if self.state == "accepted" else f"{self.state.upper()} {words}", most_bytes)

    def code(self, accepted: str) -> str:
        """A label for fields that hold only one short word."""
        return accepted if self.state == "accepted" else self.state.upper()


UNREVIEWED = Review()


@contextmanager
def opened(path: str | Path, *modalities: str) -> Iterator[Dataset]:
    """Sequences are parsed on first use, so damage can show anywhere in the block."""
    dataset = open_dataset(path)
    if (found := text(dataset, "Modality").upper()) not in modalities:
        raise InputError(f"The file holds {found[:16] or 'no modality'}, not {' or '.join(modalities)}.")
    with refusing(f"The {found} file is damaged: part of it cannot be parsed."):
        yield dataset


def identity_of(image: Series, what: str) -> Provenance:
    """The image's DICOM identity, without which no other system could attach `what` to it."""
    source = image.provenance
    frame = image.grid.frame_of_reference or (source.frame_of_reference if source else "")
    if source is None or not source.slices:
        raise InputError(f"{what} can only be written for images that came from DICOM.")
    if not frame:
        raise InputError(f"{what} cannot be written for an image that has no frame of reference.")
    return replace(source, frame_of_reference=frame)


def check_same_patient(first: Provenance | None, second: Provenance | None, refusal: str) -> None:
    if first and second and not first.same_patient(second):
        raise InputError(refusal)


def new_object(sop_class_uid: str, modality: str, target: Provenance) -> Dataset:
    dataset = new_dataset(sop_class_uid, modality, target)
    copy_value(dataset, "FrameOfReferenceUID", target.frame_of_reference)
    dataset.PositionReferenceIndicator = ""
    return dataset


def item(**values: Any) -> Dataset:
    """A sequence item. UIDs are copied as they are, valid or not, because a corrected one would match nothing."""
    dataset = Dataset()
    for keyword, value in values.items():
        if keyword.endswith("UID"):
            copy_value(dataset, keyword, value)
        else:
            setattr(dataset, keyword, value)
    return dataset


def dicom_code(value: str, meaning: str) -> list[Dataset]:
    return [item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)]


def reference(sop_class_uid: str, sop_instance_uid: str, **values: Any) -> Dataset:
    return item(ReferencedSOPClassUID=sop_class_uid, ReferencedSOPInstanceUID=sop_instance_uid, **values)


def slice_reference(source: SliceReference) -> Dataset:
    frame = {} if source.frame_number is None else {"ReferencedFrameNumber": source.frame_number}
    return reference(source.sop_class_uid, source.sop_instance_uid, **frame)


def right_handed(values: NDArray[Any], grid: Grid) -> tuple[NDArray[Any], Grid]:
    """The same values, ordered so that slices advance along row × column, as DICOM's grids must."""
    slices, down_column, along_row = np.array(grid.direction)
    if np.cross(along_row, down_column) @ slices > 0:
        return values, grid
    origin = grid.to_patient((grid.shape[0] - 1, 0, 0))
    return values[::-1], Grid(
        grid.shape, grid.spacing, origin, [-slices, down_column, along_row], grid.frame_of_reference
    )


def place_grid(dataset: Dataset, grid: Grid) -> None:
    dataset.ImagePositionPatient = decimal_strings(grid.origin)
    dataset.ImageOrientationPatient = decimal_strings([grid.direction[2], grid.direction[1]])


def axes_from(orientation: tuple[float, ...]) -> NDArray[np.float64]:
    """A grid's direction from ImageOrientationPatient. Slices advance along row × column in every pose."""
    if len(orientation) != 6:
        raise InputError("The file does not say how its grid is oriented.")
    along_row, down_column = np.reshape(orientation, (2, 3))
    return np.array([np.cross(along_row, down_column) + 0.0, down_column, along_row])
