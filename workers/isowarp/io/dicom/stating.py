"""Geometry that an X-ray's file lacks, as the user states it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydicom.datadict import dictionary_description
from pydicom.dataset import Dataset

from isowarp.errors import InputError
from isowarp.io.dicom.values import text

_COUNTS = {
    "GantryAngle": 1,
    "RadiationMachineSAD": 1,
    "RTImageSID": 1,
    "ImagePlanePixelSpacing": 2,
    "RTImagePosition": 2,
    "RTImageOrientation": 6,
    "PatientSupportAngle": 1,
    "XRayImageReceptorAngle": 1,
    "XRayImageReceptorTranslation": 3,
    "DistanceSourceToDetector": 1,
    "DistanceSourceToPatient": 1,
    "ImagerPixelSpacing": 2,
    "PositionerPrimaryAngle": 1,
    "PositionerSecondaryAngle": 1,
    "PatientOrientation": 2,
}
_STATEMENT = re.compile(r"(?:([0-9]{1,2}):)?(\w+)=(.{1,120})")
_NUMBER, _LETTERS = re.compile(r"[-+]?[0-9]{1,5}(\.[0-9]{1,9})?"), re.compile(r"[LRAPHF]{1,3}")


@dataclass(frozen=True)
class Statement:
    xray: int | None
    """Its number, from 1. None stands for every X-ray that lacks the value."""
    keyword: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, typed: str, xrays: int) -> "Statement":
        if not (found := _STATEMENT.fullmatch(typed.strip())):
            raise InputError("State a value as PatientSupportAngle=0, or for one X-ray as 2:PatientOrientation=A,F.")
        xray, keyword = int(found[1]) if found[1] else None, found[2]
        if keyword not in _COUNTS:
            raise InputError(f"Only these values can be stated: {', '.join(_COUNTS)}.")
        if xray is not None and not 1 <= xray <= xrays:
            raise InputError(f"A value is stated for X-ray {xray}, and there is none of that number.")
        values = tuple(part.strip() for part in re.split(r"[,\\]", found[3].upper()))
        form, kind = (_LETTERS, "direction") if keyword == "PatientOrientation" else (_NUMBER, "number")
        if len(values) != (count := _COUNTS[keyword]) or not all(map(form.fullmatch, values)):
            wanted = f"one {kind}" if count == 1 else f"{count} {kind}s, with commas between them"
            raise InputError(f"{keyword} takes {wanted}.")
        return cls(xray, keyword, values)


def fill_in(dataset: Dataset, number: int, statements: Sequence[Statement]) -> tuple[str, ...]:
    """Give X-ray `number` the stated values that it lacks. Returns what the user should be told."""
    notes = []
    own = [one for one in statements if one.xray == number]
    for one in (*own, *(one for one in statements if one.xray is None)):
        name = dictionary_description(one.keyword)
        if not text(dataset, one.keyword):
            setattr(dataset, one.keyword, "\\".join(one.values))
            notes.append(f"Its {name} was stated by the user: {', '.join(one.values)}.")
        elif one.xray:
            raise InputError(f"It already has a {name}; only a camera matrix can overrule that.")
    return tuple(notes)
