"""Opening one DICOM file, and proving that all of it is there."""

import os
import re
import struct
import zlib
from io import BufferedReader
from pathlib import Path

from pydicom import config
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.filereader import read_file_meta_info, read_partial
from pydicom.tag import BaseTag
from pydicom.uid import (
    UID,
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from isowarp.errors import InputError
from isowarp.io import limits
from isowarp.io.damage import pass_on_machine_fault
from isowarp.io.dicom.values import integer, text

# Invalid UIDs and overlong strings are everyday input, and pydicom's warnings would put them, names included, in logs.
config.settings.reading_validation_mode = config.IGNORE

_PIXEL_TAGS = frozenset((0x7FE00008, 0x7FE00009, 0x7FE00010))
_UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM, _END_OF_SEQUENCE = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08", b"\x00\x00")
_CUT_OFF = "The DICOM file is truncated: it ends in the middle of its {}."


class NotDicomError(InputError):
    """The file is something else altogether, as opposed to a DICOM file that is damaged."""


def open_dataset(path: str | Path, pixels: bool = True) -> Dataset:
    """Read a DICOM file, with or without preamble, meta header or extension.

    `file_meta.TransferSyntaxUID` is always a UID. With `pixels=False` the pixel data is skipped, but its length is
    still checked against the file's. Raises InputError, whose message does not name the file.
    """
    try:
        with Path(path).open("rb") as file:
            return _read(file, pixels)
    except OSError as error:
        pass_on_machine_fault(error)
        raise InputError(f"The file cannot be read: {error.strerror}.") from error


def transfer_syntax_of(path: str | Path) -> UID:
    return UID(open_dataset(path, pixels=False).file_meta.TransferSyntaxUID)


def sop_class_of(dataset: Dataset) -> str:
    return text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")


def is_image_class(sop_class: str) -> bool:
    return "Image Storage" in UID(sop_class).name


def may_be_image(path: Path) -> bool:
    """For a damaged file: False only when its meta header survives and names another kind of object."""
    try:
        sop_class = UID(text(read_file_meta_info(path), "MediaStorageSOPClassUID"))
    except Exception:  # as in `_read`
        return True
    return sop_class.type != "SOP Class" or is_image_class(sop_class)


def _read(file: BufferedReader, pixels: bool) -> Dataset:
    size = os.fstat(file.fileno()).st_size
    start = file.read(132)
    marked = start[128:] == b"DICM"
    if not size:
        raise NotDicomError("The file is empty.")
    if size < 132 and not any(start[:128]):
        raise InputError(_CUT_OFF.format("preamble"))
    if not marked and not _starts_with_element(start, size):
        raise NotDicomError("The file is not DICOM.")
    limits.check_file_bytes(size)
    file.seek(0)
    longest = max(size, _inflated_size(file))
    pixel_extent: list[int] = []

    def at_pixels(tag: BaseTag, _vr: str | None, length: int) -> bool:
        # pydicom would set memory aside for whatever length a damaged element claims.
        cut_off = longest < length != _UNDEFINED_LENGTH
        if tag < 0x7FE00008 or tag not in _PIXEL_TAGS:
            if cut_off:
                raise InputError(_CUT_OFF.format("data"))
            return False
        pixel_extent[:] = file.tell(), length
        return cut_off or not pixels

    try:
        dataset = read_partial(file, stop_when=at_pixels, force=True)
        syntax = _transfer_syntax(dataset)
    except InputError:
        raise
    except Exception as error:  # pydicom reports malformed input through a dozen unrelated exception types
        pass_on_machine_fault(error)
        if file.tell() >= size:
            raise InputError(_CUT_OFF.format("header")) from error
        raise InputError("The DICOM file is damaged: its header cannot be parsed.") from error
    if not re.fullmatch(r"[0-9.]{1,64}", syntax):
        raise InputError("The DICOM file is truncated or damaged: its transfer syntax is no UID.")
    if not pixel_extent:
        _check_last_element(dataset, size, syntax)
    elif syntax != DeflatedExplicitVRLittleEndian:
        _check_pixel_extent(file, size, *pixel_extent)
    if not (sop_class_of(dataset) or "Modality" in dataset):
        if marked:
            raise InputError("The DICOM file is truncated or damaged: it does not say what kind of object it holds.")
        raise NotDicomError("The file is not DICOM.")
    _check_pixel_count(dataset, pixel_extent[1] if pixel_extent else None)
    return dataset


def _starts_with_element(start: bytes, size: int) -> bool:
    """Whether a file with no preamble opens with a short data element, in either VR encoding."""
    if len(start) < 8 or start[:2] not in _FIRST_GROUPS:
        return False
    explicit = start[4:6].isalpha() and start[4:6].isupper()
    return explicit or 0 < int.from_bytes(start[4:8], "little") < min(size, 1024)


def _inflated_size(file: BufferedReader) -> int:
    """pydicom inflates a deflated file in one piece, so its size is measured first, a block at a time."""
    start, inflated = file.read(2048), 0
    if DeflatedExplicitVRLittleEndian.encode() in start:
        meta = 132 if start[128:132] == b"DICM" else 0
        file.seek(meta + 12 + int.from_bytes(start[meta + 8 : meta + 12], "little"))
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        try:
            while not inflater.eof and (block := file.read(2**14)):
                inflated += len(inflater.decompress(block))
                if inflated > limits.MAX_INFLATED_BYTES:
                    raise InputError(f"The deflated file is past the limit of {limits.MAX_INFLATED_BYTES >> 20} MiB.")
        except zlib.error as error:
            raise InputError("The DICOM file is damaged: its deflated content cannot be unpacked.") from error
    file.seek(0)
    return inflated


def _transfer_syntax(dataset: Dataset) -> UID:
    """The stated syntax, or else the one that pydicom found by reading."""
    syntax = UID(text(dataset.file_meta, "TransferSyntaxUID"))
    if not syntax:
        implicit, little_endian = dataset.original_encoding
        explicit = ExplicitVRLittleEndian if little_endian else ExplicitVRBigEndian
        syntax = ImplicitVRLittleEndian if implicit else explicit
    # Written anew, because a damaged VR makes pydicom read it as some other type.
    dataset.file_meta.add_new("TransferSyntaxUID", "UI", syntax)
    return syntax


def _check_last_element(dataset: Dataset, size: int, syntax: UID) -> None:
    """pydicom returns the part of a value that is there without complaint."""
    if not dataset:
        raise InputError(_CUT_OFF.format("header"))
    last = dataset.get_item(list(dataset.keys())[-1], keep_deferred=True)
    if not isinstance(last, RawDataElement) or last.length == _UNDEFINED_LENGTH:
        return
    stray_bytes = 0 if syntax == DeflatedExplicitVRLittleEndian else size - last.value_tell - last.length
    if len(last.value or b"") < last.length or (1 < stray_bytes < 8 and last.tag != 0):
        raise InputError(_CUT_OFF.format("data"))


def _check_pixel_extent(file: BufferedReader, size: int, start: int, length: int) -> None:
    """Compressed pixel data states no length, so it is walked from one fragment's header to the next."""
    end = start + length
    if length == _UNDEFINED_LENGTH:
        end, tag = start, _ITEM
        while tag == _ITEM and end + 8 <= size:
            file.seek(end)
            tag, fragment_length = struct.unpack("<4sL", file.read(8))
            end += 8 + fragment_length
        if tag == _ITEM:
            end = size + 1
        elif tag != _END_OF_SEQUENCE:
            raise InputError("The DICOM file is damaged: its compressed pixel data is malformed.")
    if end > size:
        raise InputError(_CUT_OFF.format("pixel data"))


def _check_pixel_count(dataset: Dataset, stored_bytes: int | None) -> None:
    is_image = is_image_class(sop_class_of(dataset))
    if stored_bytes is None and is_image:
        raise InputError("The DICOM image is truncated: it ends before its pixel data.")
    if stored_bytes is None or (stored_bytes == 0 and not is_image):
        return
    shape = [integer(dataset, keyword) or 1 for keyword in ("NumberOfFrames", "Rows", "Columns")]
    limits.check_voxels(shape)
    if shape[0] > limits.MAX_FRAMES:
        raise InputError(f"The file holds {shape[0]:,} frames, and the limit is {limits.MAX_FRAMES:,}.")
    needed_bits = shape[0] * shape[1] * shape[2] * (integer(dataset, "BitsAllocated") or 8)
    if stored_bytes != _UNDEFINED_LENGTH and stored_bytes * 8 < needed_bits:
        raise InputError("The DICOM file is truncated: it holds less pixel data than its rows and columns need.")
