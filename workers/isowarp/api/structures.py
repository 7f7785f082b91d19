"""Carrying the moving image's structures onto the fixed image."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from isowarp.api.file_names import FileNames
from isowarp.api.records import write_result
from isowarp.api.registration import reading_notes
from isowarp.formats import Format
from isowarp.geometry import Image, Transform
from isowarp.geometry.labels import label_boxes
from isowarp.geometry.rasterising import to_mask, volume_cc
from isowarp.geometry.structures import Structure, StructureSet
from isowarp.geometry.tracing import trace
from isowarp.io import itk, kinds, rt
from isowarp.io.reading import is_research_file
from isowarp.io.records import written_as_dicom
from isowarp.io.rt.objects import check_same_patient
from isowarp.io.saving import saving
from isowarp.progress import Progress
from isowarp.registration.propagation import Carrier


def read_structures(path: str | Path, image: rt.Series | None = None) -> StructureSet:
    """Read an RTSTRUCT, a SEG, or a NIfTI, NRRD or MetaImage label map, whose structures are named by their labels.

    Give the `image` that they were drawn on if you have it, so that its slices set each contour's thickness.
    """
    if not is_research_file(Path(path)):
        return rt.read_structures(path, image)
    labels = itk.read_image(path)
    structures = (
        replace(trace(f"Label {label}", labels.voxels[box] == label, labels.grid.cropped(box)), number=label)
        for label, box in label_boxes(labels.voxels).items()
    )
    return StructureSet(tuple(structures), "Labels")


@dataclass(frozen=True, eq=False, kw_only=True)
class Propagation(StructureSet):
    """Structures on the fixed image's slices, which can save themselves."""

    fixed: rt.Series = field(repr=False)
    sources: Mapping[Structure, Structure] = field(repr=False)
    """What each structure was on the moving image."""
    notes: tuple[str, ...] = ()
    """What a person should know about all of them. Each also has a `note` of its own."""

    def record(self) -> dict[str, Any]:
        """Plain JSON, with no patient name or ID."""
        structures = [
            {
                "name": one.name,
                "number": one.number,
                "moving_cc": volume_cc(self.sources[one]) if one in self.sources else None,
                "fixed_cc": volume_cc(one),
                "note": one.note,
            }
            for one in self
        ]
        return Format.PROPAGATION.stamped({"structures": structures, "notes": list(self.notes)})

    def save(self, folder: str | Path, *, seg: bool = False) -> tuple[str, ...]:
        """Write a mask for each structure under `structures/`, and `propagation.json`, marked as unreviewed.

        A DICOM image also gets `structures.dcm`, and with `seg` `segmentation.dcm`. Returns what the user should be
        told.
        """
        with saving(folder, kinds.PROPAGATION) as draft:
            notes = self.notes + write_outlines(self, self.fixed, draft, seg=seg)
            write_result(draft, kinds.PROPAGATION, self.record() | {"notes": notes})
        return notes


def propagate(
    structures: Iterable[Structure],
    fixed: Image,
    moving: rt.Series,
    fixed_to_moving: Transform,
    *,
    different_patients: bool = False,
    progress: Progress | None = None,
) -> Propagation:
    """The moving image's structures as contours on the fixed image's slices, with names, numbers and types kept.

    Each structure's partial volume is warped and traced at one half. Its `note` says if a scan's edge cuts it.
    """
    if not different_patients:
        refusal = "The images are of two different patients; allow that only for atlas or research work."
        check_same_patient(fixed.provenance, moving.provenance, refusal)
    sources, notes = list(structures), reading_notes(fixed, moving)
    if isinstance(structures, StructureSet):
        notes += structures.check_drawn_on(moving.provenance, "the moving image", [fixed.provenance])
    for structure in sources:
        structure.check_frame(moving.grid)
    carrier, carried = Carrier(fixed, moving.grid, fixed_to_moving), []
    for index, structure in enumerate(sources):
        if progress:
            progress(index / len(sources), f"Propagating structure {index + 1} of {len(sources)}")
        carried.append(carrier.carry(structure))
    series = (fixed.provenance.series_uid,) if fixed.provenance else ()
    origins = dict(zip(carried, sources, strict=True))
    return Propagation(
        tuple(carried), "Propagated", series, fixed.provenance, fixed=fixed, sources=origins, notes=tuple(notes)
    )


def write_outlines(structures: StructureSet, image: rt.Series, folder: Path, *, seg: bool = False) -> tuple[str, ...]:
    """Masks under `structures/`, an RTSTRUCT for a DICOM image, and with `seg` a SEG. Returns any refusals."""
    names, label = FileNames(folder / "structures"), structures.label
    for structure in structures:
        if structure.has_volume:
            itk.write_array(to_mask(structure, image.grid).view(np.uint8), image.grid, names.next(structure.name))
    notes: tuple[str, ...] = ()
    if image.provenance:
        notes += written_as_dicom(
            "RTSTRUCT", lambda: rt.write_structures(structures, image, folder / "structures.dcm", description=label)
        )
    if seg:
        notes += written_as_dicom(
            "SEG", lambda: rt.write_segmentation(structures, image, folder / "segmentation.dcm", description=label)
        )
    return notes
