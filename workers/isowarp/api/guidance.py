"""Structures and landmarks, from the files and names that users give, as the engine takes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from isowarp.errors import InputError
from isowarp.geometry import Image, Landmarks
from isowarp.geometry.rasterising import to_image
from isowarp.geometry.structures import Structure, StructureSet
from isowarp.io.landmarks import read_landmarks


@dataclass(frozen=True)
class StructureFiles:
    """Each image's structure file, read when a structure is first asked for."""

    fixed: Image
    moving: Image
    fixed_path: Path | None
    moving_path: Path | None
    notes: list[str] = field(default_factory=list)
    """Doubts about the files that have been read."""

    def fixed_structure(self, name: str) -> Structure:
        return self._fixed_set.find(name)

    def fixed_mask(self, name: str) -> Image:
        return to_image(self.fixed_structure(name), self.fixed.grid)

    def pairs(self, names: Iterable[str]) -> dict[str, tuple[Image, Image]]:
        """Fixed and moving masks for names written as NAME or FIXED_NAME=MOVING_NAME."""
        return {
            name: (self.fixed_mask(ours), to_image(self._moving_set.find(theirs or ours), self.moving.grid))
            for name in names
            for ours, _, theirs in [name.partition("=")]
        }

    @cached_property
    def _fixed_set(self) -> StructureSet:
        return self._read(self.fixed_path, "fixed", self.fixed, self.moving)

    @cached_property
    def _moving_set(self) -> StructureSet:
        return self._read(self.moving_path, "moving", self.moving, self.fixed)

    def _read(self, path: Path | None, role: str, image: Image, other: Image) -> StructureSet:
        from isowarp.api.structures import read_structures  # the DICOM libraries take a while to import

        if path is None:
            raise InputError(f"A structure was named, but no structure file was given for the {role} image.")
        drawn = read_structures(path, image)
        self.notes.extend(drawn.check_drawn_on(image.provenance, f"the {role} image", [other.provenance]))
        return drawn


def landmarks_from(paths: Sequence[Path]) -> Landmarks | None:
    """From one table of pairs, or from the fixed and the moving point list."""
    if len(paths) > 2:
        raise InputError("Landmarks come in one file of pairs, or in two: the fixed points and then the moving points.")
    return read_landmarks(*paths) if paths else None
