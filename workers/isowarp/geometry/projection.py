"""X-ray images, and the cameras that took them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from isowarp.errors import InputError
from isowarp.geometry.couch import Setup, gantry_to_room
from isowarp.geometry.grid import Matrix, Points, Triple
from isowarp.geometry.image import Voxels
from isowarp.geometry.provenance import Provenance

SMALLEST_SIDE = 32


@dataclass(frozen=True, eq=False)
class Camera:
    """A point source and a flat detector: `(column, row, 1) × depth = matrix @ (point, 1)`.

    Pixel (0, 0) is the centre of the first pixel. The matrix may have any scale; it is kept so that depth is in mm.

    >>> Camera.from_detector((0, -1000, 0), (-50, 500, 50), (1, 0, 0), (0, 0, -1)).project([10, 0, 0]).round(6)
    array([65., 50.])
    """

    matrix: Matrix

    def __post_init__(self) -> None:
        matrix = np.asarray(self.matrix, np.float64)
        if matrix.shape != (3, 4) or not np.isfinite(matrix).all():
            raise InputError("A camera is a 3×4 matrix of numbers.")
        lengths = np.linalg.norm(matrix[:, :3], axis=1)
        if abs(np.linalg.det(matrix[:, :3])) <= 1e-9 * lengths.prod():
            raise InputError("The camera's first three columns are singular, so it has no point source.")
        object.__setattr__(self, "matrix", matrix / lengths[2])

    @classmethod
    def from_detector(
        cls, source_mm: ArrayLike, first_pixel_mm: ArrayLike, column_step_mm: ArrayLike, row_step_mm: ArrayLike
    ) -> "Camera":
        """From the source, the centre of the first pixel, and the steps to the next column and the next row."""
        source = np.asarray(source_mm, np.float64)
        axes = np.column_stack([column_step_mm, row_step_mm, np.asarray(first_pixel_mm) - source])
        return cls(np.linalg.pinv(axes) @ np.column_stack([np.eye(3), -source]))

    @property
    def source_mm(self) -> Points:
        return np.asarray(-np.linalg.solve(self.matrix[:, :3], self.matrix[:, 3]), np.float64)

    @property
    def pixel_to_ray(self) -> Matrix:
        """3×4: the steps of a ray's direction per column and per row, the direction of pixel (0, 0), and the source."""
        return np.column_stack([np.linalg.inv(self.matrix[:, :3]), self.source_mm])

    def depth_mm(self, points: ArrayLike) -> Points:
        """How far in front of the source the points lie, at right angles to the detector."""
        return np.asarray(np.asarray(points, np.float64) @ self.matrix[2, :3] + self.matrix[2, 3])

    def project(self, points: ArrayLike) -> Points:
        """Points of shape (..., 3) as (column, row)."""
        scaled = np.asarray(points, np.float64) @ self.matrix[:, :3].T + self.matrix[:, 3]
        return np.asarray(scaled[..., :2] / scaled[..., 2:])

    def rays(self, pixels: ArrayLike) -> Points:
        """Unit vectors from the source through pixels given as (column, row)."""
        steps = self.pixel_to_ray
        return unit(np.asarray(pixels, np.float64) @ steps[:, :2].T + steps[:, 2])

    def pixel_mm(self, point: ArrayLike) -> Points:
        """The width and the height of a pixel at the depth of a point."""
        return np.asarray(np.linalg.norm(self.pixel_to_ray[:, :2], axis=0) * self.depth_mm(point))

    def facing(self, point: ArrayLike) -> "Camera":
        """A matrix and its negative project alike. This is the one that has the point in front of its source."""
        return self if self.depth_mm(point) > 0 else Camera(-self.matrix)

    def after(self, motion: Matrix) -> "Camera":
        """The camera that shows each point where this one shows it after the 4×4 `motion`."""
        return Camera(self.matrix @ motion)

    def resampled(self, first_pixel: ArrayLike, step: ArrayLike) -> "Camera":
        """For an image that starts at `first_pixel` (column, row) of this one, with pixels `step` times as large."""
        new_to_old = np.diag([*np.broadcast_to(step, 2), 1.0])
        new_to_old[:2, 2] = first_pixel
        return Camera(np.asarray(np.linalg.solve(new_to_old, self.matrix), np.float64))


@dataclass(frozen=True, eq=False)
class Radiograph:
    """An X-ray image of either polarity, raw or logarithmic, with its camera in the CT's patient space."""

    pixels: Voxels = field(repr=False)
    camera: Camera
    label: str = ""
    provenance: Provenance | None = field(default=None, repr=False)
    setup: Setup | None = None
    """Known for the images of a treatment machine, and needed for a couch correction."""
    own_isocentre_mm: Triple | None = None
    """Where the image says that the isocentre lies in its own frame of reference."""
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """What its geometry leaves open and no match can reveal. With any, the verdict is at best review."""
    camera_frame: str = ""
    """The frame of reference in which the camera was placed, where that is known."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "pixels", np.ascontiguousarray(self.pixels, dtype=np.float32))
        if self.pixels.ndim != 2 or min(self.pixels.shape) < SMALLEST_SIDE:
            raise InputError(f"An X-ray is one grey image of at least {SMALLEST_SIDE}×{SMALLEST_SIDE} pixels.")
        if not np.isfinite(self.pixels).all():
            raise InputError("The X-ray has NaN or infinite pixels.")


def gantry_camera(
    gantry_degrees: float, shape: tuple[int, int], pixel_mm: float, sad_mm: float = 1000, sid_mm: float = 1500
) -> Camera:
    """In the room's axes: a centred imager of (rows, columns) pixels, whose first row lies towards the gantry."""
    corner = ((1 - shape[1]) / 2 * pixel_mm, (shape[0] - 1) / 2 * pixel_mm, sad_mm - sid_mm)
    parts = np.array([(0, 0, sad_mm), corner, (pixel_mm, 0, 0), (0, -pixel_mm, 0)])
    return Camera.from_detector(*parts @ gantry_to_room(gantry_degrees).T)


def pixel_places(shape: Sequence[int]) -> Points:
    """The (column, row) of each pixel of an image of (rows, columns)."""
    return np.moveaxis(np.indices(shape, np.float64)[::-1], 0, -1)


def unit(vectors: Points) -> Points:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def triangulate(cameras: Sequence[Camera], pixels: ArrayLike, near_mm: ArrayLike | None = None) -> Points:
    """The point nearest to the rays through one pixel of each camera. `near_mm` settles what they leave open."""
    rays = [camera.rays(pixel) for camera, pixel in zip(cameras, np.asarray(pixels), strict=True)]
    across = [np.eye(3) - np.outer(ray, ray) for ray in rays]
    if near_mm is None and np.linalg.eigvalsh(np.sum(across, 0))[0] < 0.01:
        raise InputError("The views look along one line, so they cannot place a point in depth.")
    guess = np.zeros(3) if near_mm is None else np.asarray(near_mm, np.float64)
    pull = sum(plane @ (camera.source_mm - guess) for plane, camera in zip(across, cameras, strict=True))
    return np.asarray(guess + np.linalg.pinv(np.sum(across, 0), rtol=0.004) @ pull)
