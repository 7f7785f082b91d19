"""Anatomical structures, as stacks of planar contours in LPS mm."""

from collections.abc import Iterable, Iterator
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

    def names_slices_of(self, image: Provenance | None) -> bool:
        return image is not None and not set(self.image_uids).isdisjoint(s.sop_instance_uid for s in image.slices)

    def names_image(self, image: Provenance | None) -> bool:
        """By its series, or by any of its slices."""
        return image is not None and (image.series_uid in self.series_uids or self.names_slices_of(image))

    def check_drawn_on(
        self, image: Provenance | None, role: str, others: Iterable[Provenance | None] = ()
    ) -> tuple[str, ...]:
        """Refuse a set that belongs to another patient or to one of the `others`, and return any doubt that remains.

        A frame of reference does not settle it: a 4DCT's phases share one, and so may a CT and its CBCTs. `role` names
        the image in the messages, as in "the fixed image".
        """
        if image and self.provenance and not self.provenance.same_patient(image):
            raise InputError(f"The structures given for {role} are another patient's.")
        if image is None or self.names_slices_of(image):
            return ()
        for other in filter(None, others):
            is_named_phase = other.series_uid == image.series_uid and self.names_slices_of(other)
            if is_named_phase or (self.names_image(other) and not self.names_image(image)):
                raise InputError(f"The structures given for {role} were drawn on the other image.")
        if self.names_image(image) or not (self.series_uids or self.image_uids):
            return ()
        return (f"The structures given for {role} name another series; check that they were drawn on this one.",)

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
