"""Camera matrices and poses in JSON files."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from isowarp.errors import InputError
from isowarp.geometry import Matrix
from isowarp.geometry.poses import checked_rigid
from isowarp.geometry.projection import Camera
from isowarp.io.documents import read_json


def read_cameras(path: str | Path) -> list[Camera]:
    """A list of 3×4 matrices from LPS mm to pixel (column, row), or one such matrix."""
    return cameras_from(_numbers(path, "cameras"))


def cameras_from(matrices: ArrayLike) -> list[Camera]:
    values = np.asarray(matrices, np.float64)
    if values.ndim not in (2, 3) or values.shape[-2:] != (3, 4):
        raise InputError("The cameras must be a list of matrices, each with 3 rows of 4 numbers.")
    return [Camera(matrix) for matrix in values.reshape(-1, 3, 4)]


def read_pose(path: str | Path) -> Matrix:
    """An earlier `pose.json`, or a bare 4×4 matrix."""
    return checked_rigid(_numbers(path, "matrix"))


def _numbers(path: str | Path, key: str) -> Matrix:
    """The file's nested lists, or those under `key` of its object."""
    content = read_json(path, f"the file of the {key}")
    try:
        return np.array(content[key] if isinstance(content, dict) else content, np.float64)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"The file must hold the {key} as lists of numbers, all rows of one length.") from None
