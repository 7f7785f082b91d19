"""Small textured scans with a round structure, which stand for a study's patients."""

import numpy as np
from scipy import ndimage

from isowarp import Grid, Image

GRID = Grid((24, 36, 36), (3, 3, 3))


def textured_scan(seed, modality="MR"):
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=GRID.shape), 1.2)
    ball = np.linalg.norm(GRID.points() - GRID.centre, axis=-1) < 24
    return Image(500 + 100 * texture / texture.std(), GRID, modality), Image(ball, GRID)
