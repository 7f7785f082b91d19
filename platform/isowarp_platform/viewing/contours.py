"""Structures for the viewer. They stay in patient space, and the browser cuts them with each plane that it shows."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from isowarp.geometry import Points
from isowarp.geometry.rasterising import volume_cc
from isowarp.geometry.structures import Structure, hex_colour
from isowarp_platform.viewing.manifests import Manifest, read_json, write_json

SUMMARY = "structures.json"
SHAPES = "contours.json"
SPARE_COLOURS = ((255, 200, 60), (80, 200, 255), (255, 110, 180), (120, 230, 130), (255, 140, 70), (180, 150, 255))


def write_contours(folder: Path, structures: Iterable[Structure]) -> None:
    """Make structures viewable over any scene in their frame of reference. The folder may hold other viewer data."""
    listed = list(structures)
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / SHAPES, {"structures": [_shape(structure) for structure in listed]})
    write_json(folder / SUMMARY, {"structures": [_summary(*entry) for entry in enumerate(listed)]})


def read_structure_list(folder: Path) -> list[Manifest] | None:
    """Each structure's name, colour, volume and note. None until the contours have been written."""
    summary = read_json(folder / SUMMARY)
    return None if summary is None else list(summary["structures"])


def contours_path(folder: Path) -> Path:
    """The shapes as the browser reads them, in the order of `read_structure_list`."""
    return folder / SHAPES


def _summary(index: int, structure: Structure) -> dict[str, Any]:
    return {
        "index": index,
        "number": structure.number,
        "name": structure.name,
        "colour": hex_colour(structure.colour or SPARE_COLOURS[index % len(SPARE_COLOURS)]),
        "type": structure.interpreted_type,
        "note": structure.note,
        "frame_of_reference": structure.frame_of_reference,
        "volume_cc": volume_cc(structure),
        "centre_mm": _centre(structure),
    }


def _centre(structure: Structure) -> list[float] | None:
    """The middle of the longest contour on the middle plane, since the centroid of a paired organ lies in neither."""
    if structure.has_volume:
        loop = max(structure.slabs[len(structure.slabs) // 2].contours, key=len)
        return _flat((loop.min(axis=0) + loop.max(axis=0)) / 2)
    marks = np.concatenate([structure.points_mm, *structure.lines])
    return _flat(marks[len(marks) // 2]) if len(marks) else None


def _shape(structure: Structure) -> dict[str, Any]:
    return {
        "normal": structure.normal,
        "slabs": [
            {"lower_mm": slab.lower_mm, "upper_mm": slab.upper_mm, "loops": list(map(_flat, slab.contours))}
            for slab in structure.slabs
        ],
        "points": _flat(structure.points_mm),
        "lines": list(map(_flat, structure.lines)),
    }


def _flat(points_mm: Points) -> list[float]:
    flat: list[float] = np.round(points_mm.astype(np.float64), 2).ravel().tolist()
    return flat
