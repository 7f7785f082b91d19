"""Whether two files are one object. The network gives an object a new meta header, and often a new encoding."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset
from pydicom.tag import Tag

from isowarp.errors import InputError
from isowarp.io.damage import refusing
from isowarp.io.dicom.files import open_dataset
from isowarp.io.dicom.pixels import stored_frames
from isowarp.io.dicom.values import integer

_PIXEL_KEYWORDS = ("PixelData", "BitsStored", "HighBit", "ExtendedOffsetTable", "ExtendedOffsetTableLengths")
# Eclipse gives an object a new creation time whenever it exports it.
_FILE_KEYWORDS = ("InstanceCreationDate", "InstanceCreationTime", "InstanceCoercionDateTime", "DataSetTrailingPadding")
_IGNORED = frozenset(map(Tag, _PIXEL_KEYWORDS + _FILE_KEYWORDS))


def same_content(one: Path, other: Path) -> bool:
    """True when the decoded pixels are equal, and the attributes too, but for private ones and the time of export."""
    with suppress(InputError), refusing("One of the files is damaged."):
        first, second = open_dataset(one), open_dataset(other)
        return _attributes(first, _IGNORED) == _attributes(second, _IGNORED) and _same_frames(first, second)
    return False


def _attributes(dataset: Dataset, ignored: frozenset[int] = frozenset()) -> dict[int, object]:
    tags = [tag for tag in dataset.keys() if not (tag.is_private or tag.element == 0 or tag in ignored)]  # noqa: SIM118
    return {
        element.tag: [_attributes(item) for item in element.value] if element.VR == "SQ" else element.value
        for element in map(dataset.__getitem__, tags)
    }


def _same_frames(first: Dataset, second: Dataset) -> bool:
    if not (first.get("PixelData") or second.get("PixelData")):
        return True
    indices = range(integer(first, "NumberOfFrames") or 1)
    return all(map(np.array_equal, stored_frames(first, indices), stored_frames(second, indices)))
