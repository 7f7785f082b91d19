"""The pixels and the projection geometry of RT Image, XA, RF, DX and CR files (PS3.3 C.8.8.2, C.8.7.5 and C.8.11.5)."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from pydicom.datadict import dictionary_description
from pydicom.dataset import Dataset
from scipy.spatial.transform import Rotation

from isowarp.errors import InputError
from isowarp.geometry import Points, Provenance, Voxels
from isowarp.geometry.couch import gantry_to_room
from isowarp.geometry.grid import Triple
from isowarp.geometry.projection import Camera
from isowarp.geometry.provenance import SliceReference
from isowarp.io.dicom.files import open_dataset
from isowarp.io.dicom.header import Header, is_drr, read_header
from isowarp.io.dicom.pixels import stored_frames
from isowarp.io.dicom.values import integer, items, number, numbers, text

MOST_PIXELS = 2**26
_DIRECTIONS = {"L": (1, 0, 0), "R": (-1, 0, 0), "P": (0, 1, 0), "A": (0, -1, 0), "H": (0, 0, 1), "F": (0, 0, -1)}
_VIEW_DEGREES = {"PA": 0.0, "LL": 90.0, "AP": 180.0, "RL": -90.0}
_TABLE = ("TableTopLateralPosition", "TableTopLongitudinalPosition", "TableTopVerticalPosition")


@dataclass(frozen=True)
class Room:
    """What an RT Image says of the couch and of the plan."""

    couch_degrees: Triple
    """Pitch, roll and rotation."""
    table_mm: tuple[float | None, ...]
    isocentre_mm: Triple | None
    """In the image's own frame of reference."""
    plan_uid: str
    beam: int | None
    is_drr: bool


@dataclass(frozen=True, eq=False)
class Geometry:
    camera: Camera
    """About the isocentre: along IEC 61217's fixed axes where there is a `room`, and else along L, P, S."""
    room: Room | None = None
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Projection:
    header: Header
    dataset: Dataset = field(repr=False)

    @classmethod
    def open(cls, path: str | Path) -> "Projection":
        header = read_header(path)
        if header.kind != "image" or header.frames:
            raise InputError(f"It holds {header.modality[:16] or 'no modality'}, and is no X-ray.")
        if header.rows * header.columns > MOST_PIXELS:
            raise InputError(f"It has more than the limit of {MOST_PIXELS:,} pixels.")
        return cls(header, open_dataset(path))

    @property
    def provenance(self) -> Provenance:
        itself = SliceReference(self.header.sop_class_uid, self.header.sop_instance_uid, (0.0, 0.0, 0.0))
        return replace(self.header.provenance, slices=(itself,))

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if (frames := integer(self.dataset, "NumberOfFrames") or 1) > 1:
            notes.append(f"Only the first of its {frames} frames was used.")
        if is_drr(self.dataset):
            notes.append("It is a DRR from a planning system, and does not show where the patient was.")
        return tuple(notes)

    def pixels(self) -> Voxels:
        """As stored. Rescaling and the photometric interpretation change only the polarity and the response."""
        if not self.header.photometric.startswith("MONOCHROME"):
            raise InputError("It is not a greyscale image.")
        return np.asarray(next(stored_frames(self.dataset, [0])), np.float32)

    def geometry(self) -> Geometry:
        """Raises an InputError that names every value that is missing."""
        shape = (self.header.rows, self.header.columns)
        return _in_room(self.dataset) if self.header.modality == "RTIMAGE" else _about_patient(self.dataset, shape)


def _required(dataset: Dataset, counts: dict[str, int], also_missing: tuple[str, ...] = ()) -> list[Points]:
    found = {keyword: np.array(numbers(dataset, keyword)) for keyword in counts}
    lengths = [keyword for keyword in counts if any(word in keyword for word in ("Spacing", "Distance", "SID", "SAD"))]
    missing = [
        key for key, values in found.items() if len(values) != counts[key] or (key in lengths and min(values) <= 0)
    ]
    if missing := [*missing, *also_missing]:
        names = ", ".join(map(dictionary_description, missing))
        raise InputError(
            f"Its geometry is incomplete: it gives no usable {names}; "
            f"state {', '.join(missing)}, or give a camera matrix."
        )
    return list(found.values())


def _in_room(dataset: Dataset) -> Geometry:
    counts = {
        "GantryAngle": 1,
        "RadiationMachineSAD": 1,
        "RTImageSID": 1,
        "ImagePlanePixelSpacing": 2,
        "RTImagePosition": 2,
        "PatientSupportAngle": 1,
        "XRayImageReceptorAngle": 1,
    }
    if text(dataset, "RTImagePlane") == "NON_NORMAL" or text(dataset, "RTImageOrientation"):
        counts["RTImageOrientation"] = 6
    (gantry,), (sad,), (sid,), spacing, corner, _, (receptor,), *orientation = _required(dataset, counts)
    # Without an orientation the image is as seen from the source: rows run along +X, and columns along −Y.
    along_row, down_column = orientation[0].reshape(2, 3) if orientation else np.array([(1.0, 0, 0), (0, -1.0, 0)])
    if np.abs([along_row[2], down_column[2]]).max() > 1e-3:
        raise InputError("Its image plane is tilted against the receptor, which RT Image Position does not place.")
    shift = numbers(dataset, "XRayImageReceptorTranslation")
    turn = Rotation.from_euler("z", receptor, degrees=True)
    first = np.array([*(shift[:2] if len(shift) >= 2 else (0, 0)), sad - sid]) + turn.apply([*corner, 0])
    parts = np.array([(0, 0, sad), first, turn.apply(along_row * spacing[1]), turn.apply(down_column * spacing[0])])
    camera = Camera.from_detector(*parts @ gantry_to_room(gantry, number(dataset, "GantryPitchAngle") or 0).T)

    def angle(*keywords: str) -> float:
        return sum(number(dataset, keyword) or 0 for keyword in keywords)

    isocentre, plans = numbers(dataset, "IsocenterPosition"), items(dataset, "ReferencedRTPlanSequence")
    room = Room(
        (
            angle("TableTopPitchAngle"),
            angle("TableTopRollAngle"),
            angle("PatientSupportAngle", "TableTopEccentricAngle"),
        ),
        tuple(number(dataset, keyword) for keyword in _TABLE),
        (isocentre[0], isocentre[1], isocentre[2]) if len(isocentre) == 3 else None,
        text(plans[0], "ReferencedSOPInstanceUID") if plans else "",
        integer(dataset, "ReferencedBeamNumber"),
        is_drr(dataset),
    )
    # An imager that was moved aside looks just like a patient who was, so the match cannot notice it.
    doubt = "It gives no X-Ray Image Receptor Translation, so the result holds only if the imager was centred."
    return Geometry(camera, room, doubts=() if len(shift) >= 2 else (doubt,))


def _about_patient(dataset: Dataset, shape: tuple[int, int]) -> Geometry:
    """The positioner's angles are the detector's longitude and latitude, from in front of the patient's chest."""
    counts = {"DistanceSourceToDetector": 1, "DistanceSourceToPatient": 1, "ImagerPixelSpacing": 2}
    named = _VIEW_DEGREES.get(text(dataset, "ViewPosition").upper())
    if named is None or number(dataset, "PositionerPrimaryAngle") is not None:
        counts |= {"PositionerPrimaryAngle": 1, "PositionerSecondaryAngle": 1}
    letters = text(dataset, "PatientOrientation").upper().split("\\")
    oriented = len(letters) == 2 and all(word and set(word) <= _DIRECTIONS.keys() for word in letters)
    # The skeleton is nearly symmetric, so a mirrored image can match well: the orientation is never assumed.
    (sid,), (sod,), spacing, *angles = _required(dataset, counts, () if oriented else ("PatientOrientation",))
    for keyword in ("DetectorPrimaryAngle", "DetectorSecondaryAngle", "ColumnAngulation"):
        if abs(number(dataset, keyword) or 0) > 0.1:
            raise InputError(
                f"Its {dictionary_description(keyword)} is not 0, which only a camera matrix can describe."
            )
    primary, secondary = np.concatenate(angles) if angles else (named or 0.0, 0.0)
    if named is not None and np.cos(np.radians(primary - named)) < 0.5:
        raise InputError("Its View Position contradicts its Positioner Primary Angle; give a camera matrix.")
    turn = Rotation.from_euler("ZX", (primary, -secondary), degrees=True)
    along_row, to_detector, down_column = turn.apply([(1, 0, 0), (0, -1, 0), (0, 0, -1)])
    note = "The beam was taken to meet the middle of the image, since DICOM does not say where it does."
    along_row, down_column = _as_labelled(letters, np.array([along_row, down_column, -along_row, -down_column]))
    column_step, row_step = along_row * spacing[1], down_column * spacing[0]
    first = (sid - sod) * to_detector - (shape[1] - 1) / 2 * column_step - (shape[0] - 1) / 2 * row_step
    return Geometry(Camera.from_detector(-sod * to_detector, first, column_step, row_step), None, (note,))


def _as_labelled(letters: list[str], axes: Points) -> Points:
    """Of the detector's four directions, those that Patient Orientation gives to rows and columns."""
    wanted = [sum(0.5**rank * np.array(_DIRECTIONS[letter]) for rank, letter in enumerate(word)) for word in letters]
    fits = np.array(wanted) @ axes.T
    across, down = fits.argmax(1)
    if (across - down) % 2 == 0 or fits.max(1).min() < 0.3:
        raise InputError("Its Patient Orientation contradicts the direction from which it was taken.")
    return np.asarray(axes[[across, down]])
