"""The one type that places an array in the patient."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isowarp.errors import InputError

Triple = tuple[float, float, float]
Shape = tuple[int, int, int]
Points = NDArray[np.float64]
Matrix = NDArray[np.float64]
Box = tuple[slice, ...]
"""A part of an array."""

AXIAL = ((0.0, 0.0, 1.0), (0.0, 1.0, 0.0), (1.0, 0.0, 0.0))
FARTHEST_MM = 1e9
"""Far beyond any scan, even one that is in micrometres, and near enough that no product overflows."""


def apply_matrix(matrix: NDArray[np.floating], points: ArrayLike) -> Points:
    """Map points of shape (..., 3) through a 4×4 affine matrix."""
    return np.asarray(np.asarray(points, dtype=np.float64) @ matrix[:3, :3].T + matrix[:3, 3], dtype=np.float64)


def frames_differ(first: str, second: str) -> bool:
    """Whether two frames of reference need a registration. A file that names none is taken to share the other's."""
    return bool(first and second) and first != second


def _triple(values: ArrayLike) -> Triple:
    a, b, c = np.asarray(values, dtype=np.float64).tolist()
    return (a, b, c)


@lru_cache
def _orthonormal(axes: tuple[Triple, ...]) -> bool:
    return np.allclose(np.array(axes) @ np.transpose(axes), np.eye(3), atol=1e-3)


@dataclass(frozen=True, init=False)
class Grid:
    """A regular lattice in DICOM patient space (LPS, mm).

    `shape`, `spacing`, `direction` and indices all follow the array's axes: (slice, row, column). `direction[a]` is the
    LPS unit vector along array axis `a`, and `origin` is the LPS centre of voxel (0, 0, 0). A 2D image is one slice.

    >>> Grid((10, 20, 30), spacing=(3, 1, 1), origin=(5, 0, 0)).to_patient([2, 0, 4])
    array([9., 0., 6.])
    """

    shape: Shape
    spacing: Triple
    origin: Triple
    direction: tuple[Triple, Triple, Triple]
    frame_of_reference: str

    def __init__(
        self,
        shape: ArrayLike,
        spacing: ArrayLike = (1, 1, 1),
        origin: ArrayLike = (0, 0, 0),
        direction: ArrayLike = AXIAL,
        frame_of_reference: str = "",
    ) -> None:
        axes = tuple(map(tuple, np.asarray(direction, dtype=np.float64).tolist()))
        self.__dict__.update(
            shape=tuple(int(size) for size in _triple(shape)),
            spacing=_triple(spacing),
            origin=_triple(origin),
            direction=axes,
            frame_of_reference=frame_of_reference,
        )
        if min(self.shape) < 1:
            raise InputError("The image has no voxels.")
        if not (
            all(abs(mm) < FARTHEST_MM for mm in self.spacing + self.origin) and min(self.spacing) > 1 / FARTHEST_MM
        ):
            raise InputError("The image's spacing or position is not a usable number.")
        if not _orthonormal(axes):
            raise InputError("The image's axes are not perpendicular unit vectors.")

    @property
    def index_to_patient(self) -> Matrix:
        return self._matrices[0].copy()

    @property
    def patient_to_index(self) -> Matrix:
        return self._matrices[1].copy()

    @cached_property
    def _matrices(self) -> tuple[Matrix, Matrix]:
        matrix = np.eye(4)
        matrix[:3, :3] = np.transpose(self.direction) * self.spacing
        matrix[:3, 3] = self.origin
        return matrix, np.asarray(np.linalg.inv(matrix), dtype=np.float64)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]

    @property
    def is_2d(self) -> bool:
        """Whether this is the grid that a 2D file gives."""
        return (self.shape[0], self.spacing[0], self.origin[2], self.direction[0]) == (1, 1, 0, (0, 0, 1))

    @property
    def is_planar(self) -> bool:
        return 1 in self.shape

    @property
    def voxel_volume_mm3(self) -> float:
        return float(np.prod(self.spacing))

    @property
    def extent_mm(self) -> Points:
        """Edge to edge, along each array axis."""
        return np.multiply(self.shape, self.spacing, dtype=np.float64)

    @property
    def centre(self) -> Points:
        return self.to_patient((np.array(self.shape) - 1) / 2)

    @property
    def corners(self) -> Points:
        """The eight outer corners of the volume, half a voxel beyond the outermost centres."""
        return self.to_patient(list(product(*[(-0.5, size - 0.5) for size in self.shape])))

    def to_patient(self, indices: ArrayLike) -> Points:
        return apply_matrix(self.index_to_patient, indices)

    def to_index(self, points: ArrayLike) -> Points:
        return apply_matrix(self.patient_to_index, points)

    def points(self) -> Points:
        """Every voxel's centre, with shape (*shape, 3)."""
        return self.to_patient(np.moveaxis(np.indices(self.shape), 0, -1))

    def contains(self, points: ArrayLike) -> NDArray[np.bool_]:
        indices = self.to_index(points)
        return np.asarray(np.all((indices >= -0.5) & (indices < np.array(self.shape) - 0.5), axis=-1))

    def matches(self, other: "Grid", tolerance_mm: float = 0.01) -> bool:
        """Whether both grids put the same voxels in the same places."""
        return self.shape == other.shape and np.allclose(self.corners, other.corners, rtol=0, atol=tolerance_mm)

    def cropped(self, box: Box) -> "Grid":
        """The grid of `array[box]`, for slices with a step of one."""
        ranges = [range(size)[part] for size, part in zip(self.shape, box, strict=True)]
        origin = _triple(self.to_patient([part.start for part in ranges]))
        return replace(self, shape=(len(ranges[0]), len(ranges[1]), len(ranges[2])), origin=origin)

    def resized(self, shape: ArrayLike) -> "Grid":
        """The same volume, edge to edge, divided into another number of voxels."""
        scale = np.divide(self.shape, shape)
        origin = self.to_patient((scale - 1) / 2)
        return Grid(shape, scale * self.spacing, origin, self.direction, self.frame_of_reference)
