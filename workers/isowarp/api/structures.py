"""Carrying the moving image's structures onto the fixed image."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from isowarp.api.file_names import FileNames
from isowarp.geometry import Image, Transform
from isowarp.geometry.labels import label_boxes
from isowarp.geometry.rasterising import to_mask
from isowarp.geometry.structures import Structure, StructureSet
from isowarp.geometry.tracing import trace
from isowarp.io import itk, rt
from isowarp.io.reading import is_research_file
from isowarp.io.rt.objects import UNREVIEWED, check_same_patient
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


def propagate(
    structures: Iterable[Structure],
    fixed: Image,
    moving: rt.Series,
    fixed_to_moving: Transform,
    *,
    different_patients: bool = False,
    progress: Progress | None = None,
) -> StructureSet:
    """The moving image's structures as contours on the fixed image's slices, with names, numbers and types kept.

    Each structure's partial volume is warped and traced at one half. Its `note` says if a scan's edge cuts it.
    """
    if not different_patients:
        refusal = "The images are of two different patients; allow that only for atlas or research work."
        check_same_patient(fixed.provenance, moving.provenance, refusal)
    sources = list(structures)
    for structure in sources:
        structure.check_frame(moving.grid)
    carrier, carried = Carrier(fixed, moving.grid, fixed_to_moving), []
    for index, structure in enumerate(sources):
        if progress:
            progress(index / len(sources), f"Propagating structure {index + 1} of {len(sources)}")
        carried.append(carrier.carry(structure))
    series = (fixed.provenance.series_uid,) if fixed.provenance else ()
    return StructureSet(tuple(carried), "Propagated", series, fixed.provenance)


def save_structures(
    structures: StructureSet, image: rt.Series, folder: str | Path, *, review: rt.Review = UNREVIEWED, seg: bool = False
) -> list[Path]:
    """Write a mask for each structure under `structures/`, and for a DICOM image `structures.dcm` (an RTSTRUCT).

    With `seg`, `segmentation.dcm` is written too.
    """
    folder, paths = Path(folder), []
    names = FileNames(folder / "structures")
    for structure in structures:
        if structure.has_volume:
            paths.append(names.next(structure.name))
            itk.write_array(to_mask(structure, image.grid).view(np.uint8), image.grid, paths[-1])
    if image.provenance:
        paths.append(folder / "structures.dcm")
        rt.write_structures(structures, image, paths[-1], review=review, description=structures.label)
    if seg:
        paths.append(folder / "segmentation.dcm")
        rt.write_segmentation(structures, image, paths[-1], review=review, description=structures.label)
    return paths
