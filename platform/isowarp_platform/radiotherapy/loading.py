"""The way back from rows to the library's structures and doses."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from isowarp.geometry import structures
from isowarp.geometry.dose import Dose
from isowarp.io import rt
from isowarp_platform import storage
from isowarp_platform.patients.volumes import describe
from isowarp_platform.radiotherapy.models import RtObject, Structure


def checked_path(rt_object: RtObject) -> Path:
    return storage.intact(rt_object.path, rt_object.instance.sha256)


def load_structure_set(structure_set: RtObject) -> structures.StructureSet:
    image = describe(structure_set.drawn_for) if structure_set.drawn_for else None
    return rt.read_structures(checked_path(structure_set), image)


def load_structures(rows: Iterable[Structure]) -> dict[Structure, structures.Structure]:
    """Each file is read once."""
    rows = list(rows)
    sets = {found: load_structure_set(found) for found in {row.structure_set for row in rows}}
    return {row: sets[row.structure_set].structures[row.position] for row in rows}


def set_hashes(rows: Iterable[Structure]) -> dict[str, str]:
    """The files that they lie in, as a result names its inputs."""
    return {f"structure_set_{row.structure_set_id}": row.structure_set.instance.sha256 for row in rows}


def load_dose(dose: RtObject) -> Dose:
    """Without its patient's name: staging settled whose it is, perhaps by joining two spellings of it."""
    found = rt.read_dose(checked_path(dose))
    return replace(found, image=replace(found.image, provenance=None))
