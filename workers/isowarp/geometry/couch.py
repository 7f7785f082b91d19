"""The treatment room of IEC 61217, and the couch motion that undoes a patient's displacement.

Seen from the foot of the couch, X runs to the right, Y towards the gantry and Z up. Every angle is right-handed about
its axis: the gantry's and the roll about Y, the pitch about X, and the couch's rotation about Z.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from isowarp.errors import InputError
from isowarp.geometry.grid import Matrix, Points, Triple, apply_matrix
from isowarp.geometry.poses import about

COUCH_AXES = ("lateral", "longitudinal", "vertical", "pitch", "roll", "rotation")
"""Along X, Y and Z in mm, and about them in degrees."""

_L, _P, _S = np.eye(3)
_TO_GANTRY = {"HF": _S, "FF": -_S}
_UP = {"S": -_P, "P": _P, "DL": -_L, "DR": _L}
PATIENT_POSITIONS = tuple(end + side for end in _TO_GANTRY for side in _UP)


def check_patient_position(position: str) -> None:
    if position not in PATIENT_POSITIONS:
        raise InputError(f"The patient position must be one of {', '.join(PATIENT_POSITIONS)}.")


@dataclass(frozen=True)
class Setup:
    """How the plan lays the CT in the room, and how the couch stood when the X-ray was taken."""

    isocentre_mm: Triple
    """In the CT."""
    patient_position: str
    couch_degrees: Triple = (0.0, 0.0, 0.0)
    """Pitch, roll and rotation."""
    planned_rotation_degrees: float = 0.0

    def __post_init__(self) -> None:
        check_patient_position(self.patient_position)

    @property
    def patient_to_table(self) -> Matrix:
        """4×4, from the CT to the table top's axes, with the isocentre as their origin."""
        to_gantry, up = _TO_GANTRY[self.patient_position[:2]], _UP[self.patient_position[2:]]
        axes = np.array([np.cross(to_gantry, up), to_gantry, up])
        return about(self.isocentre_mm, axes, np.negative(self.isocentre_mm))

    @property
    def patient_to_room(self) -> Matrix:
        pitch, roll, rotation = self.couch_degrees
        turned = Rotation.from_euler("ZXY", (rotation, pitch, roll), degrees=True).as_matrix()
        return about(np.zeros(3), turned) @ self.patient_to_table

    def correction(self, ct_to_xray: Matrix) -> Points:
        """What to add to the couch's six readings, in the order of `COUCH_AXES`, to put the patient as planned.

        The couch is IEC's chain, turning about the isocentre: rotation, the three shifts, pitch, then roll.
        """
        on_table = self.patient_to_table @ ct_to_xray @ np.linalg.inv(self.patient_to_table)
        rotation, pitch, roll = Rotation.from_matrix(on_table[:3, :3].T).as_euler("ZXY", degrees=True)
        tilted = Rotation.from_euler("XY", (pitch, roll), degrees=True)
        turns = np.array([pitch, roll, rotation + self.planned_rotation_degrees]) - self.couch_degrees
        return np.concatenate([-tilted.apply(apply_matrix(on_table, np.zeros(3))), signed_degrees(turns)])


def signed_degrees(angles: Points) -> Points:
    """Machines report 359° for −1°."""
    return (angles + 180) % 360 - 180


def gantry_to_room(gantry_degrees: float, pitch_degrees: float = 0.0) -> Matrix:
    return np.asarray(Rotation.from_euler("YX", (gantry_degrees, pitch_degrees), degrees=True).as_matrix())
