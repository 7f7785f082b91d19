"""What fixes a model's networks and its energy: its size, and the shape in which it sees every scan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Shape
from isowarp.registration.schedule import FEWEST_VOXELS_ACROSS
from isowarp.registration.similarity import DataTerm
from isowarp.settings.learned import RegistrationTraining

KERNEL_VOXELS = 4.0
_MOST_LEVELS = 4


@dataclass(frozen=True)
class Size:
    widths: tuple[int, ...]
    """Channels on the nodes, and on each coarser floor of the U-Net."""
    depth: int
    """Convolutions on a floor."""
    passes: int
    """How often a level's network looks again at the warped image."""
    finest_passes: int
    most_voxels: int
    pairs: int
    """In a batch."""
    pace: float = 1.0
    """Its share of the learning rate. At the whole rate, the wide network's loss climbed back to where it began."""


SIZES = {
    "small": Size((16, 24, 32), 1, 4, 1, 400_000, 1),
    "full": Size((48, 96, 128, 192), 3, 5, 4, 7_000_000, 2, pace=0.25),
}


@dataclass(frozen=True)
class Design:
    settings: RegistrationTraining
    shape: Shape
    scale_mm: float
    """The resolution at which that shape shows a usual training scan."""

    def __post_init__(self) -> None:
        fits = min(self.shape) > 0 and math.prod(self.shape) <= self.size.most_voxels and 0 < self.scale_mm < 1e4
        if not fits or self.dimensions < 2 or any(size % 8 for size in self.shape if size > 1):
            raise InputError("No model has this shape or resolution; check the scans' spacings and their units.")

    @classmethod
    def fitted(cls, settings: RegistrationTraining, boxes: Sequence[Grid]) -> Self:
        """For boxes around the training scans' anatomy, on like axes: as fine as they are, or as the size allows."""
        extent_mm, spacing_mm = (np.median([getattr(b, name) for b in boxes], 0) for name in ("extent_mm", "spacing"))
        axes = np.array(boxes[0].shape) > 1
        scale_mm = float(spacing_mm[axes].min())
        while True:
            eights = np.maximum(np.floor(extent_mm / np.maximum(spacing_mm, scale_mm) / 8 + 0.25), 1)
            z, y, x = np.where(axes, 8 * eights, 1).astype(int).tolist()
            if z * y * x <= SIZES[settings.size].most_voxels:
                return cls(settings, (z, y, x), round(float(np.exp(np.log(extent_mm / (z, y, x))[axes].mean())), 3))
            scale_mm *= 1.02

    @property
    def size(self) -> Size:
        return SIZES[self.settings.size]

    @property
    def dimensions(self) -> int:
        return sum(size > 1 for size in self.shape)

    @property
    def stationary(self) -> bool:
        return self.settings.form == "svf"

    @property
    def kernel_mm(self) -> float:
        return float(self.settings.kernel_mm) or KERNEL_VOXELS * self.scale_mm

    @property
    def term(self) -> DataTerm:
        return DataTerm(self.settings.similarity)

    @property
    def coarsenesses(self) -> list[int]:
        """Each level's voxels in those of the finest, from coarse to fine."""
        count = min(int(math.log2(sorted(self.shape)[1] / FEWEST_VOXELS_ACROSS)) + 1, _MOST_LEVELS)
        return [2**k for k in reversed(range(count))]

    def shape_at(self, coarseness: int) -> Shape:
        """Even along each axis, since nodes lie on every second voxel."""
        z, y, x = (size if size == 1 else 2 * max(round(size / coarseness / 2), 2) for size in self.shape)
        return z, y, x

    def passes_at(self, coarseness: int) -> int:
        return self.size.finest_passes if coarseness == 1 < len(self.coarsenesses) else self.size.passes
