"""Domain randomisation: one view in any number of styles, so that the network comes to rely on none of them."""

import numpy as np
from numpy.random import Generator

from isowarp.geometry import Voxels
from isowarp.kernels.filtering import resize, smooth


def standardised(image: Voxels, valid: Voxels) -> Voxels:
    """With a mean of zero and a deviation of one where it is valid."""
    count = valid.sum() + 1e-6
    centred = image - (image * valid).sum() / count
    return np.asarray(centred / (np.sqrt((centred**2 * valid).sum() / count) + 1e-6), np.float32)


def randomised(full: Voxels, bone: Voxels, valid: Voxels, random: Generator) -> Voxels:
    """From the line integrals of all tissue and of bone alone."""
    image = standardised(full * random.uniform(0.3, 1) + bone * random.uniform(-0.1, 1), valid)
    places = np.indices(image.shape, np.float32).T / len(image)
    for _ in range(random.integers(3)):
        angle, halves = random.uniform(0, np.pi), np.exp(random.uniform(np.log(0.01), np.log(0.4), 2))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        within = np.clip((halves - np.abs((places - random.uniform(0, 1, 2)) @ turn)) * len(image), 0, 1)
        image += (within[..., 0] * within[..., 1] * random.normal(0, 0.7)).astype(np.float32)
    return restyled(image, valid, random)


def restyled(image: Voxels, valid: Voxels, random: Generator) -> Voxels:
    """A standardised image with another response, shading, sharpness and noise."""

    def shading(cells: int) -> Voxels:
        coarse = random.standard_normal((1, cells, cells), np.float32)
        return resize(coarse, (1, *image.shape), cubic=True).reshape(image.shape)

    bend = random.uniform(0.01, 0.7) * float(random.choice([-1, 1]))
    image = standardised(np.exp(bend * image.clip(-4, 4)) / bend, valid)
    image = image * np.exp(0.15 * shading(3)) + random.uniform(0, 0.3) * shading(int(random.integers(3, 12)))
    image += random.uniform(-1.5, 1) * (smooth(image[None], (0, 1.0, 1.0))[0] - image)
    noise = np.exp(random.uniform(np.log(0.003), np.log(0.08)) + 0.5 * shading(3))
    return standardised(image + noise * random.standard_normal(image.shape, np.float32), valid)
