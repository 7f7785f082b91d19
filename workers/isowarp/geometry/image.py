"""Voxels on a grid, and whose they are."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.geometry.grid import Grid
from isowarp.geometry.provenance import Provenance

Voxels = NDArray[np.float32]
Mask = NDArray[np.bool_]

AIR_HU = -1000.0


@dataclass(frozen=True, eq=False)
class Image:
    """A scalar image. Masks and label maps are images too."""

    voxels: Voxels = field(repr=False)
    grid: Grid
    modality: str = ""
    """"CT", "CBCT", "MR", "PT" or another DICOM modality; empty when the file does not say."""
    scanned: Mask | None = field(default=None, repr=False)
    """False where the file marks a voxel as padding; None when it marks none."""
    provenance: Provenance | None = field(default=None, repr=False)
    """Set for DICOM. Research formats carry no identity."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "voxels", np.ascontiguousarray(self.voxels, dtype=np.float32))
        if self.voxels.shape != self.grid.shape:
            raise InputError(f"The voxels have shape {self.voxels.shape}, but their grid has shape {self.grid.shape}.")
        if not np.isfinite(self.voxels).all():
            raise InputError(f"The image has {np.count_nonzero(~np.isfinite(self.voxels))} NaN or infinite voxels.")

    @cached_property
    def is_hounsfield(self) -> bool:
        """Whether the values are CT numbers. A file that names no modality is judged by the presence of air."""
        if self.modality:
            return self.modality in ("CT", "CBCT")
        return bool(np.mean(self.voxels[::2, ::4, ::4] < -700) > 0.01)

    @property
    def background(self) -> float:
        """The value of empty space, which fills whatever lies outside the scan."""
        return AIR_HU if self.is_hounsfield else 0.0
