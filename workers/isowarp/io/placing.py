"""Laying the CT in the treatment room, from what the user, the plan and an RT Image say."""

from dataclasses import dataclass

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Provenance, frames_differ
from isowarp.geometry.couch import Setup, signed_degrees
from isowarp.geometry.grid import Triple
from isowarp.io.dicom.projections import Room
from isowarp.io.rt.objects import Series, check_same_patient
from isowarp.io.rt.plan import Beam, Plan

SAME_POINT_MM = 0.5
CORRECTED_DEGREES = 5.0
"""A couch that stands this near to a planned angle is taken to have been corrected from it."""


class NoIsocentreError(InputError):
    """Nothing that was given says where the isocentre lies in the CT."""


@dataclass(frozen=True)
class Placement:
    """What is known besides the X-rays. An isocentre or a position given here overrules the plan's and the images'."""

    ct: Series | None = None
    plan: Plan | None = None
    isocentre_mm: Triple | None = None
    patient_position: str = ""

    def __post_init__(self) -> None:
        if self.isocentre_mm is not None and not (
            np.shape(self.isocentre_mm) == (3,) and np.isfinite(self.isocentre_mm).all()
        ):
            raise InputError("The isocentre is three numbers: L, P and S in mm.")
        if self.plan and frames_differ(self._frame, self.plan.provenance.frame_of_reference):
            raise InputError("The plan lies in another frame of reference than the CT, so it was not made on it.")
        if self.plan and self.ct:
            check_same_patient(
                self.plan.provenance, self.ct.provenance, "The plan and the CT are of different patients."
            )

    @property
    def _frame(self) -> str:
        return self.ct.grid.frame_of_reference if self.ct else ""

    def camera_frame(self, image: Provenance) -> str:
        """That of the CT, else of the plan, else of the image's own isocentre. It is empty where it is not known."""
        if self.ct:
            return self._frame
        if self.plan:
            return self.plan.provenance.frame_of_reference
        return image.frame_of_reference if self.isocentre_mm is None else ""

    def planned_isocentre(self, room: Room | None = None) -> Triple | None:
        if self.isocentre_mm is not None or not self.plan:
            return self.isocentre_mm
        points = np.array([beam.isocentre_mm for beam in self._beams(room) if len(beam.isocentre_mm) == 3])
        if not len(points):
            raise InputError("The plan has no isocentre; give one.")
        if np.ptp(points, axis=0).max() > SAME_POINT_MM:
            raise InputError(
                "The plan has several isocentres and the X-ray names none of its beams; give the isocentre."
            )
        x, y, z = points[0].tolist()
        return x, y, z

    def setup(self, room: Room, image: Provenance) -> tuple[Setup, tuple[str, ...]]:
        """With what the user should be told about it."""
        notes = []
        in_ct = room.isocentre_mm if image.frame_of_reference in ("", self.camera_frame(image)) else None
        if (isocentre := self.planned_isocentre(room) or in_ct) is None:
            elsewhere = (
                "is in another frame of reference than the CT" if self._frame else "may not be in the CT's frame"
            )
            why = elsewhere if room.isocentre_mm else "is missing"
            raise NoIsocentreError(f"Its Isocenter Position {why}; give the plan or the isocentre.")
        # Another isocentre moves the correction by just as much, and the match looks no worse for it.
        if in_ct and (apart_mm := np.linalg.norm(np.subtract(in_ct, isocentre))) > SAME_POINT_MM:
            if self.isocentre_mm is None:
                raise InputError(f"Its Isocenter Position lies {apart_mm:.1f} mm from the plan's; give the isocentre.")
            notes.append(f"Its own Isocenter Position lies {apart_mm:.1f} mm from the isocentre that was used.")
        if self.plan and room.plan_uid not in ("", self.plan.uid):
            if self.isocentre_mm is None and not in_ct:
                raise InputError("It was taken for another plan than this one; give that plan or the isocentre.")
            notes.append("It names another plan than the one that was used.")
        stated = {beam.patient_position for beam in self._beams(room)} | {image.patient_position.upper()}
        positions = [self.patient_position.upper()] if self.patient_position else sorted(stated - {""})
        if len(positions) > 1:
            named = " and ".join(position[:8] for position in positions[:4])
            raise InputError(f"It and the plan give the patient positions {named}; say which holds.")
        if not positions:
            if not (self.ct and self.ct.provenance and self.ct.provenance.patient_position):
                raise InputError("Its Patient Position is missing; give the plan or the patient position.")
            positions = [self.ct.provenance.patient_position.upper()]
            notes.append(f"It gives no Patient Position, so the CT's was used ({positions[0][:8]}).")
        return Setup(isocentre, positions[0], room.couch_degrees, self._planned_rotation(room)), tuple(notes)

    def _beams(self, room: Room | None) -> tuple[Beam, ...]:
        """The beam that the image was taken for, if this plan has it; else all of them."""
        if not self.plan:
            return ()
        named = room.beam if room and room.plan_uid in ("", self.plan.uid) else None
        return tuple(beam for beam in self.plan.beams if named is not None and beam.number == named) or self.plan.beams

    def _planned_rotation(self, room: Room) -> float:
        actual = room.couch_degrees[2]
        planned = np.array([*(beam.couch_rotation_degrees or 0.0 for beam in self._beams(room)), 0.0])
        apart = np.abs(signed_degrees(planned - actual))
        return float(planned[apart.argmin()]) if apart.min() <= CORRECTED_DEGREES else actual
