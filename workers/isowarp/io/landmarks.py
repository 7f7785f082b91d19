"""Landmark pairs from tables and from 3D Slicer's markups files."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Landmarks, Points
from isowarp.io.documents import parse_json
from isowarp.io.point_tables import Space, read_table, read_text

MM_PER_MARKUPS_UNIT = {"mm": 1.0, "um": 0.001}


@dataclass(frozen=True)
class _PointList:
    labels: list[str]
    points_mm: Points
    """LPS, of shape (points, 3), or (points, 6) for pairs. NaN for a point that was never placed."""


def read_landmarks(
    path: str | PathLike[str], moving_path: str | PathLike[str] | None = None, *, space: Space | None = None
) -> Landmarks:
    """Read one table of pairs, or the fixed image's point list and the moving image's.

    `space` is for files that do not say whether they hold "LPS" or "RAS"; without it they are taken as LPS. Two lists
    are paired by label when they hold the same labels, and otherwise by order.
    """
    first = _read(Path(path), space)
    if moving_path is None:
        if first.points_mm.shape[1] != 6:
            raise InputError("The landmark file holds the points of one image; give the other image's file as well.")
        return Landmarks(first.points_mm[:, :3], first.points_mm[:, 3:])
    second = _read(Path(moving_path), space)
    fixed, moving = first.points_mm, second.points_mm
    if fixed.shape[1] != 3 or moving.shape[1] != 3:
        raise InputError("One landmark file already holds pairs; give it alone.")
    if len(fixed) != len(moving):
        raise InputError(f"The fixed image has {len(fixed)} landmarks, but the moving image has {len(moving)}.")
    if len(set(first.labels)) == len(fixed) and set(first.labels) == set(second.labels):
        positions = {label: index for index, label in enumerate(second.labels)}
        moving = moving[[positions[label] for label in first.labels]]
    placed = np.isfinite(fixed[:, 0])
    if len(lonely := np.flatnonzero(placed != np.isfinite(moving[:, 0]))):
        raise InputError(f"Landmark {lonely[0] + 1} is placed in only one of the two images.")
    return Landmarks(fixed[placed], moving[placed])


def _read(path: Path, space: Space | None) -> _PointList:
    text = read_text(path, "the landmark file")
    labels, points, stated = _read_markups(text) if text.lstrip().startswith("{") else read_table(text)
    if stated and space and stated != space:
        raise InputError(f"The landmark file says that it holds {stated} coordinates, not {space}.")
    if (stated or space) == "RAS":
        points = points * np.tile((-1, -1, 1), points.shape[1] // 3)
    return _PointList(labels, points)


def _read_markups(text: str) -> tuple[list[str], Points, Space]:
    document = parse_json(text, "the landmark file")
    try:
        markups = document["markups"]
        if len(markups) == 1:
            space = markups[0].get("coordinateSystem", "LPS")
            unit = markups[0].get("coordinateUnits", "mm")
            scale = MM_PER_MARKUPS_UNIT[unit if isinstance(unit, str) else unit[0]]
            controls = markups[0]["controlPoints"]
            positions = [
                point["position"] if point.get("positionStatus", "defined") == "defined" else [np.nan] * 3
                for point in controls
            ]
            points = np.array(positions, dtype=np.float64).reshape(len(controls), 3) * scale
            if space in ("LPS", "RAS"):
                return [str(point.get("label", "")) for point in controls], points, space
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError("The landmark file is not a 3D Slicer point list in mm.") from error
    raise InputError("A 3D Slicer markups file must hold one point list, in LPS or RAS; save each image's on its own.")
