"""Reordering and reversing an array's axes, which moves nothing in the patient."""

from itertools import permutations
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isowarp.geometry import Grid


class Turn(NamedTuple):
    order: tuple[int, ...] = (0, 1, 2)
    """The old axis that each new one is."""
    signs: tuple[int, ...] = (1, 1, 1)
    """-1 where a new axis runs against its old one."""

    @classmethod
    def towards(cls, direction: ArrayLike, grid: Grid) -> Self:
        """What brings a grid's axes nearest to these directions."""
        cosines = np.asarray(direction) @ np.transpose(grid.direction)
        order = max(permutations(range(3)), key=lambda axes: np.abs(cosines[(0, 1, 2), axes]).sum())
        return cls(order, tuple(1 if cosine > 0 else -1 for cosine in cosines[(0, 1, 2), order]))

    @property
    def back(self) -> "Turn":
        order = tuple(self.order.index(axis) for axis in range(3))
        return Turn(order, tuple(self.signs[axis] for axis in order))

    @property
    def is_none(self) -> bool:
        return self == Turn()

    def grid(self, grid: Grid) -> Grid:
        if self.is_none:
            return grid
        first = [0 if sign > 0 else size - 1 for sign, size in zip(self.back.signs, grid.shape, strict=True)]
        return Grid(
            np.take(grid.shape, self.order),
            np.take(grid.spacing, self.order),
            grid.to_patient(first),
            np.take(grid.direction, self.order, axis=0) * np.array(self.signs)[:, None],
            grid.frame_of_reference,
        )

    def values(self, array: NDArray[Any]) -> NDArray[Any]:
        """Turns the last three axes."""
        z, y, x = self.signs
        return np.moveaxis(array, [axis - 3 for axis in self.order], (-3, -2, -1))[..., ::z, ::y, ::x]

    def vectors(self, field: NDArray[np.float32]) -> NDArray[np.float32]:
        """For a field whose components follow the array's axes."""
        signs = np.array(self.signs, np.float32)[:, None, None, None]
        return np.ascontiguousarray(self.values(field)[list(self.order)] * signs)
