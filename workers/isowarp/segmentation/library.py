"""A set of atlases that stay on disk until they are needed, so that memory does not grow with their number."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Points, Provenance, Shape
from isowarp.kernels.layers import Layer
from isowarp.registration.pyramid import working_shape
from isowarp.registration.scan import Scan
from isowarp.segmentation.atlas import Atlas, Target, make_atlas, part_around
from isowarp.segmentation.store import read_arrays, write_arrays
from isowarp.settings.segmentation import MOST_ATLASES, MOST_STRUCTURES, check_same_kind, scan_kind

MARGIN_MM = 22.0
"""How far around an atlas's structures the images are compared."""
SCALES = (4.0, 2.8, 2.0, 1.4, 1.0)
"""The levels, in multiples of the finest."""
MOST_WORKING_VOXELS = 2_400_000

Contoured = tuple[Image, Mapping[str, Image]]
"""An image, and a mask for each of its structures on its grid or a part of it."""


def patient_key(provenance: Provenance | None) -> str:
    """The same for two scans that may be one person's, and empty where the format carries no identity."""
    identity = provenance and (provenance.patient_id or provenance.study_uid)
    return hashlib.sha256(identity.encode()).hexdigest() if identity else ""


@dataclass(frozen=True, eq=False)
class Member:
    """One atlas of a library: what is known of it without loading it."""

    name: str
    path: Path
    original: Callable[[], Contoured] = field(repr=False)
    """Reads the whole scan, for when the atlas is itself the target."""
    facts: Mapping[str, Any] = field(repr=False)

    @classmethod
    def prepared(cls, name: str, original: Callable[[], Contoured], path: Path) -> "Member":
        """Prepare the atlas into the file `path`, unless that is there already."""
        if not path.exists():
            try:
                image, masks = original()
                _write(make_atlas(image, masks), patient_key(image.provenance), path)
            except InputError as error:
                raise InputError(f"Atlas “{name}”: {error}") from None
        return cls(name, path, original, read_arrays(path, 0)[0])

    @property
    def key(self) -> str:
        return str(self.facts["key"])

    @property
    def structures(self) -> list[str]:
        return list(self.facts["structures"])

    @property
    def kind(self) -> str:
        return scan_kind(self.facts["modality"], self.facts["hounsfield"])

    @cached_property
    def grid(self) -> Grid:
        """Around its structures."""
        return Grid(**self.facts["grids"]["maps"])

    def is_of(self, target: Target, patient: str) -> bool:
        """Whether it is that very scan, or another of the same person."""
        return bool(self.facts["fingerprint"] == target.fingerprint or (patient and self.facts["patient"] == patient))

    def load(self) -> Atlas:
        facts, (maps, *stacks) = read_arrays(self.path, 3)
        detail, overview = (
            Scan(Layer(signal, grid), Layer(scanned, grid), Layer(focus, grid), None, facts["hounsfield"])
            for (signal, scanned, focus), grid in zip(stacks, self._scan_grids, strict=True)
        )
        scan = Target(facts["modality"], detail, overview, self.key, facts["fingerprint"])
        map_of, centres_mm = tuple(facts["map_of"]), np.array(facts["centres_mm"])
        return Atlas(scan, tuple(self.structures), maps, map_of, self.grid, centres_mm, tuple(facts["cut"]))

    @cached_property
    def _scan_grids(self) -> list[Grid]:
        return [Grid(**self.facts["grids"][part]) for part in ("detail", "overview")]


def _write(atlas: Atlas, patient: str, path: Path) -> None:
    scans = {"detail": atlas.scan.detail, "overview": atlas.scan.overview}
    facts = {
        "key": atlas.scan.key,
        "fingerprint": atlas.scan.fingerprint,
        "patient": patient,
        "modality": atlas.scan.modality,
        "hounsfield": atlas.scan.detail.hounsfield,
        "structures": atlas.structures,
        "map_of": atlas.map_of,
        "cut": atlas.cut,
        "centres_mm": atlas.centres_mm.tolist(),
        "grids": {"maps": asdict(atlas.grid)} | {part: asdict(scan.grid) for part, scan in scans.items()},
    }
    stacks = (np.stack([scan.signal.values, scan.scanned.values, scan.focus.values]) for scan in scans.values())
    write_arrays(path, facts, [atlas.maps, *stacks])


@dataclass(frozen=True, eq=False)
class Library:
    members: Sequence[Member]
    numbers: Mapping[str, int] = field(default_factory=dict)
    """The label that a structure has in the result, where the atlases' files give it one."""

    def __post_init__(self) -> None:
        if not self.members:
            raise InputError("The atlas library is empty; add at least one contoured scan.")
        if len(self.members) > MOST_ATLASES or len(self.labels) > MOST_STRUCTURES:
            raise InputError(f"A library holds at most {MOST_ATLASES} atlases and {MOST_STRUCTURES:,} structures.")
        if len({member.name for member in self.members}) < len(self.members):
            raise InputError("Two atlases have the same name.")
        named = max(self.members, key=lambda member: bool(member.kind))
        for member in self.members:
            check_same_kind(named.kind, member.kind, f"Atlas “{named.name}”", f"atlas “{member.name}”")

    @cached_property
    def labels(self) -> dict[str, int]:
        """Every structure with its label, in the labels' order."""
        names = dict.fromkeys(name for member in self.members for name in member.structures)
        # Two imports may use one value for different structures. The first keeps it.
        owners = {self.numbers[name]: name for name in reversed(names) if name in self.numbers}
        labels = {name: number for number, name in owners.items()}
        others = [name for name in names if name not in labels]
        labels |= {name: number for number, name in enumerate(others, start=max(labels.values(), default=0) + 1)}
        return dict(sorted(labels.items(), key=lambda item: item[1]))

    @property
    def exclusive(self) -> bool:
        """Whether no voxel of any atlas lies in two structures."""
        return not any(any(member.facts["map_of"]) for member in self.members)

    def drawn_together(self, first: str, second: str) -> bool:
        """Whether any atlas has both structures, and so shows how they lie to each other."""
        return not self._holders[first].isdisjoint(self._holders[second])

    @cached_property
    def _holders(self) -> dict[str, set[Member]]:
        holders = defaultdict(set)
        for member in self.members:
            for name in member.structures:
                holders[name].add(member)
        return holders

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """The working shape of each level. One serves all atlases, so that they share programs and batches."""
        boxes = [part_around(Grid(**m.facts["grids"]["detail"]), m.grid.corners, MARGIN_MM) for m in self.members]
        extent_mm: Points = np.median([box.extent_mm for box in boxes if box], axis=0)
        spacing_mm: Points = np.median([box.spacing for box in boxes if box], axis=0)
        typical = Grid(np.ceil(extent_mm / spacing_mm - 1e-6), spacing_mm)
        unit_mm = max(float(np.median(spacing_mm)), float(np.clip(np.cbrt(extent_mm.prod()) / 60, 0.5, 2)))
        while math.prod(working_shape(typical, unit_mm)) > MOST_WORKING_VOXELS:
            unit_mm *= 1.1
        return tuple(working_shape(typical, unit_mm * scale) for scale in SCALES)
