"""Turns any grid to the one the viewer draws, by swapping and flipping axes alone, so that no value changes."""

from dataclasses import dataclass
from itertools import permutations
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isowarp.geometry import Grid

Scalar = TypeVar("Scalar", bound=np.generic)

# The viewer's axes run towards the feet, the back and the patient's left. Each plane draws its first remaining axis
# downwards and its second to the right, which is the radiological convention.
VIEWER_AXES = np.array([(0.0, 0.0, -1.0), (0.0, 1.0, 0.0), (1.0, 0.0, 0.0)])
PLANE_NAMES = ("Axial", "Coronal", "Sagittal")
LETTERS = ("RL", "AP", "IS")
LETTER_THRESHOLD = np.sin(np.radians(10))


@dataclass(frozen=True)
class Upright:
    """The swap and flips that bring a grid's axes closest to the viewer's."""

    order: tuple[int, ...]
    flipped: tuple[int, ...]
    grid: Grid

    @classmethod
    def of(cls, grid: Grid) -> "Upright":
        cosines = VIEWER_AXES @ np.transpose(grid.direction)
        order = max(permutations(range(3)), key=lambda axes: float(np.abs(cosines[range(3), axes]).sum()))
        signs = np.where(cosines[range(3), order] < 0, -1.0, 1.0)
        first_voxel = np.zeros(3)
        first_voxel[list(order)] = np.where(signs < 0, np.take(grid.shape, order) - 1, 0)
        turned = Grid(
            np.take(grid.shape, order),
            np.take(grid.spacing, order),
            grid.to_patient(first_voxel),
            np.take(grid.direction, order, axis=0) * signs[:, None],
        )
        return cls(order, tuple(axis for axis in range(3) if signs[axis] < 0), turned)

    def turn(self, array: NDArray[Scalar]) -> NDArray[Scalar]:
        return np.flip(array.transpose(self.order), self.flipped)

    def planes(self) -> list[dict[str, Any]]:
        """For the plane across each axis: its name, its tilt from the true plane, and the letters at its edges."""
        axes = np.array(self.grid.direction)
        planes = []
        for axis, name in enumerate(PLANE_NAMES):
            down, right = np.delete(axes, axis, axis=0)
            tilt = np.degrees(np.arccos(min(1.0, axes[axis] @ VIEWER_AXES[axis])))
            planes.append({"name": name, "tilt_degrees": round(float(tilt)), "labels": edge_letters(down, right)})
        return planes


def edge_letters(down: NDArray[np.float64], right: NDArray[np.float64]) -> dict[str, str]:
    """For a picture whose rows and columns run in these LPS directions."""
    return {"top": letters(-down), "bottom": letters(down), "left": letters(-right), "right": letters(right)}


def letters(direction: ArrayLike) -> str:
    """Name an LPS direction, strongest part first: (0.9, -0.4, 0) is "LA"."""
    parts = np.asarray(direction, dtype=np.float64)
    strongest_first = np.argsort(-np.abs(parts), kind="stable")
    return "".join(LETTERS[i][int(parts[i] > 0)] for i in strongest_first if abs(parts[i]) > LETTER_THRESHOLD)
