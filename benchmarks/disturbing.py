"""Known, simulated motion applied to a real scan."""

import numpy as np

import isowarp
from isowarp import DisplacementField, Grid, Image
from isowarp.geometry.poses import from_six
from isowarp.kernels.layers import Layer
from isowarp.registration.fields import densify


def known_motion(grid: Grid, shift_mm: tuple, degrees: tuple, sigma_mm: float, seed: int = 0) -> DisplacementField:
    """A rotation about the centre, a shift, and random waves about 60 mm long whose nodes move by `sigma_mm`."""
    knots = grid.resized(np.maximum(np.round(grid.extent_mm / 30), 3))
    waves = np.random.default_rng(seed).normal(0, sigma_mm, (3, *knots.shape)).astype(np.float32)
    nodes = Layer(waves, knots).on(grid.resized(np.multiply(knots.shape, 8)), cubic=True)
    return densify(nodes.values, nodes.grid, from_six((*shift_mm, *degrees), grid.centre), grid)


def disturbed(image: Image, motion: DisplacementField, noise: float = 0) -> Image:
    """The image whose point x shows what the original shows at motion(x)."""
    moved = isowarp.resample(image, image.grid, motion)
    moved.voxels[...] += noise * np.random.default_rng(1).standard_normal(image.grid.shape, np.float32)
    return moved
