"""Attribute values as plain Python types. An absent, empty or malformed value reads as nothing."""

import math
import struct
from functools import cache, lru_cache
from typing import Any

from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.errors import BytesLengthException
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag
from pydicom.values import convert_value

from isowarp.io.damage import refusing

_MALFORMED = (ValueError, TypeError, OverflowError, NotImplementedError, BytesLengthException, struct.error)


def text(dataset: Dataset, keyword: str) -> str:
    """The value in the file's character set, with several values joined by backslashes."""
    return "\\".join(str(value).replace("\x00", "").strip() for value in _values(dataset, keyword))


def numbers(dataset: Dataset, keyword: str) -> tuple[float, ...]:
    try:
        values = tuple(float(value) for value in _values(dataset, keyword))
    except _MALFORMED:
        return ()
    return values if all(map(math.isfinite, values)) else ()


def number(dataset: Dataset, keyword: str) -> float | None:
    values = numbers(dataset, keyword)
    return values[0] if values else None


def integer(dataset: Dataset, keyword: str) -> int | None:
    value = number(dataset, keyword)
    return None if value is None else int(value)


def is_blank(dataset: Dataset, keyword: str) -> bool:
    """Absent or empty, as opposed to malformed."""
    element = dataset.get_item(_tag(keyword), keep_deferred=True)
    if isinstance(element, RawDataElement):
        return not (element.value or b"").strip(b" ")
    return element is None or element.is_empty


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """The items of a sequence. It is parsed on first use, so damage inside it raises InputError only now."""
    with refusing("The DICOM file is damaged: one of its sequences cannot be parsed."):
        element = dataset.get(_tag(keyword))
    return list(element.value) if element is not None and element.VR == "SQ" else []


@cache
def _tag(keyword: str) -> BaseTag:
    return Tag(keyword)


def _values(dataset: Dataset, keyword: str) -> tuple[Any, ...]:
    element = dataset.get_item(_tag(keyword), keep_deferred=True)
    if element is None:
        return ()
    if not isinstance(element, RawDataElement):
        return _as_tuple(element.value)
    encodings = dataset.original_character_set
    key = (encodings,) if isinstance(encodings, str) else tuple(encodings)
    return _convert(keyword, element.VR, element.value or b"", element.is_little_endian, key)


@lru_cache(maxsize=1024)
def _convert(keyword: str, vr: str | None, value: bytes, little: bool, encodings: tuple[str, ...]) -> tuple[Any, ...]:
    """Cached because the slices of a series repeat nearly every value, and converting them is most of reading."""
    if vr is None or vr == "UN":
        vr = dictionary_VR(keyword)[:2]  # "US or SS" reads as US; callers that need the sign apply it
    raw = RawDataElement(_tag(keyword), vr, len(value), value, 0, False, little)
    try:
        return _as_tuple(convert_value(vr, raw, list(encodings)))
    except (*_MALFORMED, OSError, EOFError, RecursionError):  # the last three when a damaged VR says it is a sequence
        return ()


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if isinstance(value, MultiValue | list):
        return tuple(value)
    return () if value is None or value == "" else (value,)
