"""What a person knows of the two images: the region that matters, and structures and points that should meet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import UUID

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Landmarks, LinearTransform
from isowarp.io import landmarks as landmark_files
from isowarp.io.limits import MAX_TABLE_BYTES
from isowarp.io.point_tables import Space
from isowarp_platform import storage
from isowarp_platform.patients.models import Volume
from isowarp_platform.patients.services import Readable
from isowarp_platform.radiotherapy.checks import check_drawn_on, check_have_volume, check_usable
from isowarp_platform.radiotherapy.linking import usable_objects
from isowarp_platform.radiotherapy.models import RtKind, RtObject, Structure

MAX_STRUCTURE_PAIRS = 32
MAX_LANDMARKS = 10_000
Pairs = Sequence[tuple[Structure, Structure]]


@dataclass(frozen=True)
class Guidance:
    """Pairs are (fixed, moving). The `check_` ones are only scored, and the engine never sees them."""

    region: Structure | None = None
    structures: Pairs = ()
    landmarks: Landmarks | None = None
    check_structures: Pairs = ()
    check_landmarks: Landmarks | None = None
    dose: RtObject | None = None
    """On either image. It is only for showing what the error means in Gy."""
    initial: LinearTransform | None = None
    """A rigid alignment to start from."""
    error_structures: Sequence[Structure] = ()
    """Of the fixed image. They need no partner, because only the estimated error inside them is judged."""

    @property
    def fixed_structures(self) -> list[Structure]:
        """Every one of the fixed image that is named, once."""
        paired = (pair[0] for pair in (*self.structures, *self.check_structures))
        return list(dict.fromkeys([*filter(None, [self.region]), *paired, *self.error_structures]))

    def check(self, fixed: Volume, moving: Volume) -> None:
        pairs = [*self.structures, *self.check_structures]
        if len(pairs) + len(self.error_structures) > MAX_STRUCTURE_PAIRS:
            raise InputError(f"Choose at most {MAX_STRUCTURE_PAIRS} pairs of structures, or single ones.")
        ours, theirs = self.fixed_structures, [pair[1] for pair in pairs]
        check_drawn_on(ours, fixed, "fixed")
        check_drawn_on(theirs, moving, "moving")
        check_have_volume(ours + theirs)
        guiding = {structure for pair in self.structures for structure in pair}
        if both := [structure for pair in self.check_structures for structure in pair if structure in guiding]:
            raise InputError(f"“{both[0].label}” guides the registration, so it cannot also be evidence for it.")
        guides, checks = (rows_of(points) for points in (self.landmarks, self.check_landmarks))
        if {tuple(row[:3]) for row in guides} & {tuple(row[:3]) for row in checks}:
            raise InputError("A landmark that guides the registration cannot also be evidence for it.")
        if self.dose:
            check_usable(self.dose, RtKind.DOSE, fixed.patient)
            if not self.dose.volumes.filter(id__in=[fixed.id, moving.id]).exists():
                raise InputError(f"The dose “{self.dose.label}” lies on neither of the two volumes.")

    def record(self) -> dict[str, Any]:
        """Plain JSON, without what is absent. A landmark is the fixed and then the moving point, in LPS mm."""
        parts = {
            "region": str(self.region.id) if self.region else None,
            "structures": [[str(one.id) for one in pair] for pair in self.structures],
            "landmarks": rows_of(self.landmarks),
            "check_structures": [[str(one.id) for one in pair] for pair in self.check_structures],
            "check_landmarks": rows_of(self.check_landmarks),
            "dose": str(self.dose.id) if self.dose else None,
            "initial": self.initial.fixed_to_moving.tolist() if self.initial else None,
            "error_structures": [str(one.id) for one in self.error_structures],
        }
        return {name: part for name, part in parts.items() if part}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Guidance":
        named = [record.get(name, []) for name in ("structures", "check_structures")]
        single = record.get("error_structures", [])
        ids = [record.get("region"), *single, *(one for pairs in named for pair in pairs for one in pair)]
        found = Structure.objects.select_related("structure_set__instance").in_bulk(list(filter(None, ids)))
        guides, checks = ([(found[UUID(ours)], found[UUID(theirs)]) for ours, theirs in pairs] for pairs in named)
        region = found[UUID(record["region"])] if "region" in record else None
        points, check_points = (landmarks_of(record.get(name, [])) for name in ("landmarks", "check_landmarks"))
        dose = RtObject.objects.get(id=record["dose"]) if "dose" in record else None
        initial = LinearTransform(record["initial"]) if "initial" in record else None
        return cls(region, guides, points, checks, check_points, dose, initial, [found[UUID(one)] for one in single])

    def input_hashes(self) -> Iterator[tuple[str, str]]:
        if self.region:
            yield "region", self.region.sha256
        for name, pairs in (("structures", self.structures), ("check_structures", self.check_structures)):
            if pairs:
                yield name, storage.json_sha256([[one.sha256 for one in pair] for pair in pairs])
        for name, points in (("landmarks", self.landmarks), ("check_landmarks", self.check_landmarks)):
            if points:
                yield name, storage.json_sha256(rows_of(points))
        if self.error_structures:
            yield "error_structures", storage.json_sha256([one.sha256 for one in self.error_structures])
        if self.dose:
            yield "dose", self.dose.instance.sha256
        if self.initial:
            yield "initial", storage.json_sha256(self.initial.fixed_to_moving.tolist())


def sole_dose(fixed: Volume, moving: Volume) -> RtObject | None:
    """The dose that QA uses when the request names none: the moving image's only one, or else the fixed image's."""
    for volume in (moving, fixed):
        if doses := list(usable_objects(volume.patient, RtKind.DOSE).filter(volumes=volume)):
            return doses[0] if len(doses) == 1 else None
    return None


def landmarks_of(rows: Sequence[Sequence[float]]) -> Landmarks | None:
    """From rows of six numbers."""
    return Landmarks(np.array(rows)[:, :3], np.array(rows)[:, 3:]) if rows else None


def read_landmark_files(files: Sequence[Readable], *, space: Space | None = None) -> Landmarks | None:
    """From one uploaded table of pairs, or from the fixed and then the moving point list (CSV or 3D Slicer)."""
    if len(files) > 2:
        raise InputError("Give one file of landmark pairs, or two: the fixed points and then the moving points.")
    with TemporaryDirectory(prefix="isowarp-") as folder:
        paths = [Path(folder, str(number)) for number in range(len(files))]
        for path, file in zip(paths, files, strict=True):
            path.write_bytes(file.read(MAX_TABLE_BYTES + 1))
        return landmark_files.read_landmarks(*paths, space=space) if paths else None


def rows_of(points: Landmarks | None) -> list[list[float]]:
    if points and len(points.fixed_mm) > MAX_LANDMARKS:
        raise InputError(f"Give at most {MAX_LANDMARKS:,} pairs of landmarks.")
    return np.hstack([points.fixed_mm, points.moving_mm]).tolist() if points else []
