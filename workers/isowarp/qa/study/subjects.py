"""One patient's part in the study: a cube of their scan around a structure, and the ways in which it is spoiled."""

from dataclasses import dataclass, replace
from functools import cached_property

import jax.numpy as jnp
import numpy as np
from jax import Array

from isowarp.errors import InputError
from isowarp.geometry import Box, DisplacementField, Grid, Image, Mask, Voxels
from isowarp.geometry.labels import mask_box
from isowarp.kernels.device import compiled
from isowarp.kernels.filtering import resize
from isowarp.kernels.sampling import displaced_indices, sample
from isowarp.qa.assessment import body_mask
from isowarp.registration import anatomy
from isowarp.registration.inputs import mask_on
from isowarp.settings.calibration import modality_of

SIDE_MM = 96.0
SCORED_SIDE_MM = 75.0
"""The paper's cube. The rest is a margin for the displacements and for SSIM's window."""
BALL_RADIUS_MM = 25.0
FEWEST_VOXELS, MOST_VOXELS = 100, 8_000_000


@dataclass(frozen=True, eq=False)
class Subject:
    """Values are scaled as `assess` scales them. Fields have shape (3, *grid.shape), in mm along the array's axes."""

    values: Voxels
    grid: Grid
    region: Mask
    cube: Box
    """The part of the paper's cube that the scan shows."""
    value_range: tuple[float, float]
    modality: str

    @classmethod
    def of(cls, image: Image, structure: Image | None) -> "Subject":
        """The cube keeps the scan's own voxels. Where the scan ends within it, the last slice repeats."""
        grid = image.grid
        shape = np.ceil(SIDE_MM / np.array(grid.spacing)).astype(int)
        if min(grid.shape) < 4 or shape.min() < 8 or shape.prod() > MOST_VOXELS:
            raise InputError("The study needs a volume with voxels of about 0.5 to 12 mm, and at least four slices.")
        inside = mask_on(structure, grid, "structure") if structure else body_mask(image)
        if not inside.any():
            raise InputError("The image shows no anatomy, only air.")
        start = _middle(inside, grid) - shape // 2
        wanted = [first + np.arange(size) for first, size in zip(start, shape, strict=True)]
        read = np.ix_(*(np.clip(line, 0, size - 1) for line, size in zip(wanted, grid.shape, strict=True)))
        own = replace(grid, shape=tuple(shape), origin=tuple(grid.to_patient(start)))
        offsets_mm = [(np.arange(size) - size // 2) * mm for size, mm in zip(shape, grid.spacing, strict=True)]
        scored = [
            np.flatnonzero((np.abs(offset) <= SCORED_SIDE_MM / 2) & (line >= 0) & (line < size))
            for offset, line, size in zip(offsets_mm, wanted, grid.shape, strict=True)
        ]
        cube = tuple(slice(int(line[0]), int(line[-1]) + 1) for line in scored)
        region = np.zeros(own.shape, bool)
        region[cube] = inside[read][cube]
        if not structure:
            region &= sum(offset**2 for offset in np.ix_(*offsets_mm)) <= BALL_RADIUS_MM**2
        if np.count_nonzero(region) < FEWEST_VOXELS:
            raise InputError(f"The structure is too small to study: it covers under {FEWEST_VOXELS} voxels.")
        value_range = anatomy.value_range(image)
        values = anatomy.scaled(Image(image.voxels[read], own), value_range)
        if not np.ptp(values[region]):
            raise InputError("The image is blank within the structure.")
        return cls(values, own, region, cube, value_range, modality_of(image))

    @cached_property
    def box(self) -> Box:
        return mask_box(self.region)

    @cached_property
    def signal(self) -> float:
        return float(self.values[self.region].mean())

    def image(self, values: Voxels, grid: Grid | None = None) -> Image:
        """Scaled values in the scan's own units again."""
        low, high = self.value_range
        return Image(low + (high - low) * values, grid or self.grid, self.modality)

    def displacement(self, field: Voxels) -> DisplacementField:
        return DisplacementField(np.moveaxis(field, 0, -1) @ np.array(self.grid.direction, np.float32), self.grid)

    def deformed(self, field: Voxels, values: Voxels | None = None) -> tuple[Voxels, Mask]:
        """The scan's values, or others, and the structure, each read at x + field(x)."""
        spacing_mm = np.array(self.grid.spacing, np.float32)
        arrays = self.values if values is None else values, self.region, field, spacing_mm
        warped, region = _warp(*map(jnp.asarray, arrays))
        return np.asarray(warped), np.asarray(region)

    def noisy(self, values: Voxels, snr: float, draws: Voxels) -> Voxels:
        """With Rician noise from two normal draws, whose sigma is the structure's mean value over `snr`."""
        sigma = np.float32(self.signal / snr)
        return np.asarray(np.sqrt((values + sigma * draws[0]) ** 2 + (sigma * draws[1]) ** 2))

    def downsampled(self, values: Voxels, factor: int) -> Voxels:
        """With voxels `factor` times the finest side, and then on the own grid again. Thicker slices stay."""
        coarse = anatomy.coarsened(self.grid, factor * min(self.grid.spacing))
        return resize(resize(values, coarse.shape), self.grid.shape, cubic=True)


def _middle(inside: Mask, grid: Grid) -> np.ndarray:
    """The index of the mask's voxel that is nearest to the middle of its box, which a pair of lungs does not hold."""
    box = mask_box(inside)
    lines = np.ix_(*(np.arange(part.start, part.stop, dtype=np.float32) for part in box))
    squared = sum(((line - line.mean()) * mm) ** 2 for line, mm in zip(lines, grid.spacing, strict=True))
    nearest = np.unravel_index(np.argmin(np.where(inside[box], squared, np.inf)), inside[box].shape)
    return np.array([part.start + index for part, index in zip(box, nearest, strict=True)])


@compiled
def _warp(values: Array, region: Array, field: Array, spacing_mm: Array) -> tuple[Array, Array]:
    indices = displaced_indices(field, spacing_mm)
    return sample(values, indices), sample(region.astype(jnp.float32), indices) > 0.5
