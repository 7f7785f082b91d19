"""The values of an X-ray's geometry: the file's own, or else those that the user states."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydicom.datadict import dictionary_description
from pydicom.dataset import Dataset

from isowarp.errors import InputError
from isowarp.io.dicom.values import is_blank, numbers, text

BEAM_CENTRE, MIDDLE = "BeamCentre", "MIDDLE"
"""Where the central ray meets a C-arm's or a radiograph's image. These files have no attribute for it."""

_LENGTHS = {
    "RadiationMachineSAD": 1,
    "RTImageSID": 1,
    "ImagePlanePixelSpacing": 2,
    "DistanceSourceToDetector": 1,
    "DistanceSourceToPatient": 1,
    "ImagerPixelSpacing": 2,
}
_COUNTS = {
    **_LENGTHS,
    "GantryAngle": 1,
    "GantryPitchAngle": 1,
    "RTImagePosition": 2,
    "RTImageOrientation": 6,
    "PatientSupportAngle": 1,
    "TableTopEccentricAngle": 1,
    "TableTopPitchAngle": 1,
    "TableTopRollAngle": 1,
    "XRayImageReceptorAngle": 1,
    "XRayImageReceptorTranslation": 3,
    "PositionerPrimaryAngle": 1,
    "PositionerSecondaryAngle": 1,
    "DetectorPrimaryAngle": 1,
    "DetectorSecondaryAngle": 1,
    "ColumnAngulation": 1,
    "PatientOrientation": 2,
    BEAM_CENTRE: 2,
}
_AXES_AT_REST = (
    "GantryPitchAngle",
    "TableTopEccentricAngle",
    "TableTopPitchAngle",
    "TableTopRollAngle",
    "DetectorPrimaryAngle",
    "DetectorSecondaryAngle",
    "ColumnAngulation",
)
"""Most machines have no such axis, and say so by leaving its attribute out."""
_FORMS = {"PatientOrientation": "two directions, such as L,F", BEAM_CENTRE: "middle, or a pixel's column,row"}
_STATEMENT = re.compile(r"(?:([0-9]{1,2}):)?(\w+) *=(.{1,120})")
_NUMBER, _LETTERS = re.compile(r"[-+]?([0-9]{1,5}(\.[0-9]*)?|\.[0-9]+)"), re.compile(r"[LRAPHF]{1,3}")
_MOST = 1e5

Words = tuple[str, ...]


@dataclass(frozen=True)
class Statement:
    xray: int | None
    """Its number, from 1. None stands for every X-ray that lacks the value."""
    keyword: str
    words: Words


def parse_statements(typed: Sequence[str], xrays: int) -> list[Statement]:
    statements = list(dict.fromkeys(_parse(one, xrays) for one in ([typed] if isinstance(typed, str) else typed)))
    subjects = [(one.xray, one.keyword) for one in statements]
    for xray, keyword in subjects:
        if subjects.count((xray, keyword)) > 1:
            raise InputError(f"{keyword} is stated twice, with different values.")
    return statements


def _parse(typed: str, xrays: int) -> Statement:
    if not (found := _STATEMENT.fullmatch(typed.strip().replace("−", "-"))):
        raise InputError("State a value as PatientSupportAngle=0, or for one X-ray as 2:PatientOrientation=A,F.")
    xray, keyword = int(found[1]) if found[1] else None, found[2]
    if keyword not in _COUNTS:
        raise InputError(f"Only these values can be stated: {', '.join(_COUNTS)}.")
    if xray is not None and not 1 <= xray <= xrays:
        raise InputError(f"A value is stated for X-ray {xray}, and there is none of that number.")
    words = tuple(part.strip() for part in re.split(r"[,\\]", found[3].upper()))
    if keyword == "PatientOrientation":
        usable = _are_directions(words)
    else:
        usable = all(map(_NUMBER.fullmatch, words)) and _are_usable(keyword, tuple(map(float, words)))
    if not usable and (keyword, words) != (BEAM_CENTRE, (MIDDLE,)):
        count, kind = _COUNTS[keyword], "positive number" if keyword in _LENGTHS else "number"
        wanted = f"one {kind}" if count == 1 else f"{count} {kind}s, with commas between them"
        raise InputError(f"{keyword} takes {_FORMS.get(keyword, wanted)}.")
    return Statement(xray, keyword, words)


class Values:
    """Those of X-ray `number`. A statement stands in for a value that the file lacks, and never overrules one."""

    def __init__(self, dataset: Dataset, number: int, statements: Sequence[Statement]) -> None:
        self._dataset = dataset
        own = {one.keyword: one.words for one in statements if one.xray == number}
        for keyword in own:
            if self._in_file(keyword):
                raise InputError(f"It already has a {_name(keyword)}; only a camera matrix can overrule that.")
        self._stated = {one.keyword: one.words for one in statements if one.xray is None} | own

    def words(self, keyword: str) -> Words:
        """Empty where neither the file, the user nor a convention gives a usable value."""
        return self._in_file(keyword) or self._stated.get(keyword) or self._by_convention(keyword)

    def numbers(self, keyword: str) -> tuple[float, ...]:
        return tuple(map(float, self.words(keyword)))

    def number(self, keyword: str) -> float:
        return self.numbers(keyword)[0]

    def require(self, keywords: Sequence[str]) -> tuple[str, ...]:
        """Refuse, naming all that are missing. Returns what the user should be told of those that the file lacks."""
        if missing := [keyword for keyword in keywords if not self.words(keyword)]:
            raise InputError(
                f"Its geometry is incomplete: it gives no usable {', '.join(map(_name, missing))}; "
                f"state {', '.join(missing)}, or give a camera matrix."
            )
        lacked = [keyword for keyword in keywords if not self._in_file(keyword)]
        stated = [f"{_name(key)} {', '.join(self.words(key))}" for key in lacked if key in self._stated]
        resting = [_name(key) for key in lacked if key in _AXES_AT_REST and key not in self._stated]
        notes = [f"The user stated its {'; '.join(stated).replace(MIDDLE, 'in the middle')}."] * bool(stated)
        notes += [f"These axes are not in its file, and were taken to be at 0°: {', '.join(resting)}."] * bool(resting)
        if BEAM_CENTRE in lacked and BEAM_CENTRE not in self._stated:
            notes.append("The beam was taken to meet the middle of the image, since DICOM does not say where it does.")
        return tuple(notes)

    def _by_convention(self, keyword: str) -> Words:
        """Only for an attribute that is absent or empty. One that cannot be read may mean anything."""
        if keyword == BEAM_CENTRE:
            return (MIDDLE,)
        return ("0",) if keyword in _AXES_AT_REST and is_blank(self._dataset, keyword) else ()

    def _in_file(self, keyword: str) -> Words:
        if keyword == BEAM_CENTRE:
            return ()
        if keyword == "PatientOrientation":
            words = tuple(text(self._dataset, keyword).upper().split("\\"))
            return words if _are_directions(words) else ()
        values = numbers(self._dataset, keyword)
        return tuple(map(repr, values)) if _are_usable(keyword, values) else ()


def _are_directions(words: Words) -> bool:
    return len(words) == 2 and all(map(_LETTERS.fullmatch, words))


def _are_usable(keyword: str, values: tuple[float, ...]) -> bool:
    least = 1 / _MOST if keyword in _LENGTHS else -_MOST
    return len(values) == _COUNTS[keyword] and all(least < value < _MOST for value in values)


def _name(keyword: str) -> str:
    return "beam centre" if keyword == BEAM_CENTRE else dictionary_description(keyword)
