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
from isowarp.io.dicom.stating import BEAM_CENTRE, MIDDLE, Values
from isowarp.io.dicom.values import integer, is_blank, items, number, numbers, text

MOST_PIXELS = 2**26
_DIRECTIONS = {"L": (1, 0, 0), "R": (-1, 0, 0), "P": (0, 1, 0), "A": (0, -1, 0), "H": (0, 0, 1), "F": (0, 0, -1)}
_VIEW_DEGREES = {"PA": 0.0, "LL": 90.0, "AP": 180.0, "RL": -90.0}
_TABLE = ("TableTopLateralPosition", "TableTopLongitudinalPosition", "TableTopVerticalPosition")
_IN_ROOM = (
    "GantryAngle",
    "GantryPitchAngle",
    "RadiationMachineSAD",
    "RTImageSID",
    "ImagePlanePixelSpacing",
    "RTImagePosition",
    "XRayImageReceptorAngle",
    "PatientSupportAngle",
    "TableTopEccentricAngle",
    "TableTopPitchAngle",
    "TableTopRollAngle",
)
_SHIFT = "XRayImageReceptorTranslation"
_FROM_THE_SOURCE = (1, 0, 0, 0, -1, 0)
"""The orientation of a normal image plane that gives none (PS3.3 C.8.8.2.7)."""
_POSITIONER = ("PositionerPrimaryAngle", "PositionerSecondaryAngle")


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
        dataset = open_dataset(path)
        if is_drr(dataset):
            raise InputError("It is a DRR from a planning system, and does not show where the patient was.")
        return cls(header, dataset)

    @property
    def provenance(self) -> Provenance:
        itself = SliceReference(self.header.sop_class_uid, self.header.sop_instance_uid, (0.0, 0.0, 0.0))
        return replace(self.header.provenance, slices=(itself,))

    @property
    def notes(self) -> tuple[str, ...]:
        frames = integer(self.dataset, "NumberOfFrames") or 1
        return (f"Only the first of its {frames} frames was used.",) if frames > 1 else ()

    def pixels(self) -> Voxels:
        """As stored. Rescaling and the photometric interpretation change only the polarity and the response."""
        if not self.header.photometric.startswith("MONOCHROME"):
            raise InputError("It is not a greyscale image.")
        return np.asarray(next(stored_frames(self.dataset, [0])), np.float32)

    def geometry(self, values: Values) -> Geometry:
        """Raises an InputError that names every value that is missing."""
        if self.header.modality == "RTIMAGE":
            return _in_room(self.dataset, values)
        return _about_patient(self.header, text(self.dataset, "ViewPosition").upper(), values)


def _in_room(dataset: Dataset, values: Values) -> Geometry:
    is_normal = text(dataset, "RTImagePlane").upper() != "NON_NORMAL"
    plain = is_normal and is_blank(dataset, "RTImageOrientation") and not values.words("RTImageOrientation")
    shift = values.numbers(_SHIFT)
    notes = values.require([*_IN_ROOM, *["RTImageOrientation"] * (not plain), *[_SHIFT] * bool(shift)])
    axes = np.reshape(_FROM_THE_SOURCE if plain else values.numbers("RTImageOrientation"), (2, 3))
    if not np.allclose(axes @ axes.T, np.eye(2), atol=0.01):
        raise InputError("Its RT Image Orientation is not two directions of unit length at a right angle.")
    if np.abs(axes[:, 2]).max() > 1e-3:
        raise InputError("Its image plane is tilted against the receptor, which RT Image Position does not place.")
    sad, sid = values.number("RadiationMachineSAD"), values.number("RTImageSID")
    turn = Rotation.from_euler("z", values.number("XRayImageReceptorAngle"), degrees=True)
    receptor = np.array([*(shift[:2] or (0, 0)), sad - sid])
    first = receptor + turn.apply([*values.numbers("RTImagePosition"), 0])
    steps = turn.apply(axes * np.array(values.numbers("ImagePlanePixelSpacing"))[::-1, None])
    to_room = gantry_to_room(values.number("GantryAngle"), values.number("GantryPitchAngle"))
    camera = Camera.from_detector(*np.array([(0, 0, sad), first, *steps]) @ to_room.T)
    isocentre, plans = numbers(dataset, "IsocenterPosition"), items(dataset, "ReferencedRTPlanSequence")
    room = Room(
        (
            values.number("TableTopPitchAngle"),
            values.number("TableTopRollAngle"),
            values.number("PatientSupportAngle") + values.number("TableTopEccentricAngle"),
        ),
        tuple(number(dataset, keyword) for keyword in _TABLE),
        (isocentre[0], isocentre[1], isocentre[2]) if len(isocentre) == 3 else None,
        text(plans[0], "ReferencedSOPInstanceUID") if plans else "",
        integer(dataset, "ReferencedBeamNumber"),
    )
    # An imager that was moved aside looks just like a patient who was, so the match cannot notice it.
    doubt = "It gives no X-Ray Image Receptor Translation, so the result holds only if the imager was centred."
    return Geometry(camera, room, notes, () if shift else (doubt,))


def _about_patient(header: Header, view: str, values: Values) -> Geometry:
    """The positioner's angles are the detector's longitude and latitude, from in front of the patient's chest."""
    named = _VIEW_DEGREES.get(view)
    angled = named is None or any(map(values.words, _POSITIONER))
    tilts = ("ColumnAngulation", "DetectorPrimaryAngle", "DetectorSecondaryAngle")
    notes = values.require(
        (
            "DistanceSourceToDetector",
            "DistanceSourceToPatient",
            "ImagerPixelSpacing",
            *(_POSITIONER if angled else ()),
            # The skeleton is nearly symmetric, so a mirrored image can match well.
            "PatientOrientation",
            *(tilts[:1] if header.modality == "RF" else tilts[1:]),
            BEAM_CENTRE,
        )
    )
    for keyword in filter(values.words, tilts):
        if abs(values.number(keyword)) > 0.1:
            raise InputError(
                f"Its {dictionary_description(keyword)} is not 0, which only a camera matrix can describe."
            )
    primary, secondary = map(values.number, _POSITIONER) if angled else (_VIEW_DEGREES[view], 0.0)
    if named is not None and np.cos(np.radians(primary - named)) < 0.5:
        raise InputError("Its View Position contradicts its Positioner Primary Angle; give a camera matrix.")
    turn = Rotation.from_euler("ZX", (primary, -secondary), degrees=True)
    along_row, to_detector, down_column = turn.apply([(1, 0, 0), (0, -1, 0), (0, 0, -1)])
    axes = _as_labelled(
        values.words("PatientOrientation"), np.array([along_row, down_column, -along_row, -down_column])
    )
    steps = axes * np.array(values.numbers("ImagerPixelSpacing"))[::-1, None]
    middle = ((header.columns - 1) / 2, (header.rows - 1) / 2)
    centre = middle if values.words(BEAM_CENTRE) == (MIDDLE,) else values.numbers(BEAM_CENTRE)
    sid, sod = values.number("DistanceSourceToDetector"), values.number("DistanceSourceToPatient")
    first = (sid - sod) * to_detector - np.array(centre) @ steps
    return Geometry(Camera.from_detector(-sod * to_detector, first, *steps), None, notes)


def _as_labelled(letters: tuple[str, ...], axes: Points) -> Points:
    """Of the detector's four directions, those that Patient Orientation gives to rows and columns."""
    wanted = [sum(0.5**rank * np.array(_DIRECTIONS[letter]) for rank, letter in enumerate(word)) for word in letters]
    fits = np.array(wanted) @ axes.T
    across, down = fits.argmax(1)
    if (across - down) % 2 == 0 or fits.max(1).min() < 0.3:
        raise InputError("Its Patient Orientation contradicts the direction from which it was taken.")
    return np.asarray(axes[[across, down]])
