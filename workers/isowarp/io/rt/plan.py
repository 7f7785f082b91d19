"""The little of an RTPLAN that links it to its structures and doses, and places the patient."""

from dataclasses import dataclass, field
from pathlib import Path

from pydicom.dataset import Dataset

from isowarp.geometry import Provenance
from isowarp.geometry.dose import Dose
from isowarp.io.dicom import read_provenance
from isowarp.io.dicom.values import integer, items, number, numbers, text
from isowarp.io.rt.objects import opened


@dataclass(frozen=True)
class FractionGroup:
    number: int | None
    fractions: int | None
    beams: tuple[int, ...]


@dataclass(frozen=True)
class Beam:
    """Where a beam has the patient lie, at its first control point."""

    number: int | None
    isocentre_mm: tuple[float, ...]
    """Empty where the plan gives none."""
    patient_position: str
    couch_rotation_degrees: float | None


@dataclass(frozen=True)
class Plan:
    uid: str
    label: str
    name: str
    approval: str
    fraction_groups: tuple[FractionGroup, ...]
    structure_set_uid: str
    provenance: Provenance = field(repr=False)
    beams: tuple[Beam, ...] = ()

    def fractions_in(self, dose: Dose) -> int | None:
        """How many fractions the plan says that a dose covers: a value to offer, since systems differ on it."""
        parts = [part for part in dose.parts if part.plan_uid == self.uid]
        if len(parts) != 1 or len(dose.parts) != 1:
            return None
        if dose.summation.endswith("_SESSION"):
            return 1
        groups = [group for group in self.fraction_groups if parts[0].fraction_group in (None, group.number)]
        return groups[0].fractions if len(groups) == 1 else None


def read_plan(path: str | Path) -> Plan:
    """Summarise a photon, electron, ion or brachytherapy plan."""
    with opened(path, "RTPLAN") as dataset:
        groups = tuple(
            FractionGroup(
                integer(group, "FractionGroupNumber"),
                integer(group, "NumberOfFractionsPlanned") or None,
                tuple(integer(beam, "ReferencedBeamNumber") or 0 for beam in items(group, "ReferencedBeamSequence")),
            )
            for group in items(dataset, "FractionGroupSequence")
        )
        structure_sets = items(dataset, "ReferencedStructureSetSequence")
        return Plan(
            uid=text(dataset, "SOPInstanceUID"),
            label=text(dataset, "RTPlanLabel"),
            name=text(dataset, "RTPlanName"),
            approval=text(dataset, "ApprovalStatus"),
            fraction_groups=groups,
            structure_set_uid=text(structure_sets[0], "ReferencedSOPInstanceUID") if structure_sets else "",
            provenance=read_provenance(dataset),
            beams=_beams(dataset),
        )


def _beams(dataset: Dataset) -> tuple[Beam, ...]:
    setups = items(dataset, "PatientSetupSequence")
    positions = {integer(setup, "PatientSetupNumber"): text(setup, "PatientPosition").upper() for setup in setups}
    only = next(iter(positions.values())) if len(set(positions.values())) == 1 else ""
    return tuple(
        Beam(
            integer(beam, "BeamNumber"),
            numbers(first, "IsocenterPosition"),
            positions.get(integer(beam, "ReferencedPatientSetupNumber"), only),
            number(first, "PatientSupportAngle"),
        )
        for kind in ("", "Ion")
        for beam in items(dataset, f"{kind}BeamSequence")
        for first in items(beam, f"{kind}ControlPointSequence")[:1]
    )
