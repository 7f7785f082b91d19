"""Stored pixel values, and which of them are padding."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import iter_pixels

from isowarp.errors import InputError
from isowarp.geometry import Mask
from isowarp.io.damage import refusing
from isowarp.io.dicom.files import open_dataset
from isowarp.io.dicom.frames import Frame
from isowarp.io.dicom.header import Header
from isowarp.io.dicom.values import integer, text

Stored = NDArray[Any]

_LOWEST_REAL_HU = -1024
_UNDECLARED_PADDING_BELOW_HU = -1400
_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.RLELossless,
    uid.JPEGLSLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.HTJ2K,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
)


@cache
def readable_syntaxes() -> tuple[uid.UID, ...]:
    """In order of preference. The lossy ones come last, so that no sender is asked to degrade an image."""
    return tuple(syntax for syntax in _SYNTAXES if get_decoder(syntax).is_available)


def stored_frames(dataset: Dataset, indices: Sequence[int]) -> Iterator[Stored]:
    """Decode some frames, given in ascending order, as stored. Raises InputError."""
    # Asked for by index, each compressed frame is searched for from the start of the file.
    every_frame = len(indices) == (integer(dataset, "NumberOfFrames") or 1)
    # Asked for a view of bits that it must first unpack, mask or swap, pydicom logs a warning for each frame.
    viewable = integer(dataset, "BitsStored") == integer(dataset, "BitsAllocated") in (16, 32, 64)
    syntax = uid.UID(text(dataset.file_meta, "TransferSyntaxUID")).name
    with refusing(f"The pixel data ({syntax}) is damaged or cannot be decoded."):
        frames = iter_pixels(dataset, indices=None if every_frame else indices, view_only=viewable)
        for _ in indices:
            yield next(frames)


def same_pixels(one: Header, other: Header) -> bool:
    """Whether two files hold the same values, however each is encoded."""

    def decode(header: Header) -> Iterator[Stored]:
        return stored_frames(open_dataset(header.path), range(len(header.frames)))

    try:
        return all(np.array_equal(a, b) for a, b in zip(decode(one), decode(other), strict=True))
    except InputError:
        return False


def padding(dataset: Dataset, stored: Stored, frame: Frame, hounsfield: bool) -> Mask | None:
    """The pixels that lie outside the reconstructed field of view, or None if there are none."""
    declared = [_stored_value(dataset, keyword, stored) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    bounds = [value for value in declared if value is not None]
    corner = stored[0, 0].item()
    if hounsfield and corner * frame.slope + frame.intercept < _UNDECLARED_PADDING_BELOW_HU:
        # GE and others pad with -2000 or less whether or not they say so, and anonymisers drop the attribute.
        bounds = bounds if bounds and min(bounds) <= corner <= max(bounds) else [corner]
    if not bounds:
        return None
    padded: Mask = (stored >= min(bounds)) & (stored <= max(bounds))
    if not hounsfield or max(bounds) * frame.slope + frame.intercept >= _LOWEST_REAL_HU:
        padded = _reaching_the_side(padded)
    return padded if padded.any() else None


def _stored_value(dataset: Dataset, keyword: str, stored: Stored) -> int | None:
    """Files give the padding value the wrong sign convention often enough that the pixels' own type decides."""
    value = integer(dataset, keyword)
    if value is None:
        return None
    value %= 2**16
    return value - 2**16 if stored.dtype.kind == "i" and value >= 2**15 else value


def _reaching_the_side(candidates: Mask) -> Mask:
    """When real tissue or air can take the padding value too, only runs that start at the image's side are padding."""
    from_left = np.logical_and.accumulate(candidates, axis=1)
    from_right = np.logical_and.accumulate(candidates[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(from_left | from_right)
