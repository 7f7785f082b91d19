"""Anatomical structures, as stacks of planar contours in LPS mm."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry.grid import Grid, Points, Triple, frames_differ
from isowarp.geometry.provenance import Provenance

Colour = tuple[int, int, int]


def hex_colour(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)


@dataclass(frozen=True, eq=False)
class Slab:
    """The closed contours of one plane, filled even-odd, and the thickness that they stand for.

    `lower_mm` and `upper_mm` are measured along the structure's normal. They are equal when the thickness is unknown.
    """

    contours: tuple[Points, ...] = field(repr=False)
    lower_mm: float
    upper_mm: float


@dataclass(frozen=True, eq=False)
class Structure:
    """One region of interest. It may be empty, or hold only points or open lines."""

    name: str
    slabs: tuple[Slab, ...] = field(default=(), repr=False)
    """Ascending along `normal`, and never overlapping."""
    normal: Triple = (0.0, 0.0, 1.0)
    frame_of_reference: str = ""
    points_mm: Points = field(default_factory=lambda: np.empty((0, 3)), repr=False)
    lines: tuple[Points, ...] = field(default=(), repr=False)
    """Open polylines, such as applicators and wires."""
    number: int = 0
    """Unique within a set, which names are not."""
    colour: Colour | None = None
    interpreted_type: str = ""
    """DICOM's RTROIInterpretedType, such as "PTV" or "ORGAN"."""
    note: str = ""
    """What a person should know before relying on the structure, such as that the edge of a scan cuts it."""

    @property
    def has_volume(self) -> bool:
        return bool(self.slabs)

    @property
    def contours(self) -> list[Points]:
        return [contour for slab in self.slabs for contour in slab.contours]

    def check_frame(self, grid: Grid) -> None:
        if frames_differ(self.frame_of_reference, grid.frame_of_reference):
            raise InputError(
                f"The structure “{self.name}” lies in another frame of reference, so it needs a registration first."
            )


@dataclass(frozen=True, eq=False)
class StructureSet:
    """The structures of one RTSTRUCT or SEG."""

    structures: tuple[Structure, ...]
    label: str = ""
    series_uids: tuple[str, ...] = ()
    """The image series that the file says it was drawn on."""
    provenance: Provenance | None = field(default=None, repr=False)
    image_uids: tuple[str, ...] = field(default=(), repr=False)
    """The slices that it names. Some anonymisers keep these in step with the images, and not the series."""

    def __iter__(self) -> Iterator[Structure]:
        return iter(self.structures)

    def __len__(self) -> int:
        return len(self.structures)

    def find(self, name: str) -> Structure:
        """The structure with this name, in any letter case, or with the number written as "#3"."""
        found = [s for s in self if s.name == name] or [
            s for s in self if name.casefold() in (s.name.casefold(), f"#{s.number}")
        ]
        if not found:
            raise InputError(f"No structure is named “{name}”; there are: {', '.join(s.name for s in self) or 'none'}.")
        if len(found) > 1:
            numbers = " or ".join(f"#{s.number}" for s in found)
            raise InputError(f"{len(found)} structures are named “{name}”; choose one by its number, {numbers}.")
        return found[0]
