"""The structural similarity index (Wang et al. 2004)."""

from functools import lru_cache
from itertools import product

import numpy as np

from isowarp.geometry import Voxels
from isowarp.kernels.filtering import gaussian_matrix, separable

SIGMA_VOXELS = 1.5
RADIUS_VOXELS = 5
BLOCK = (27, 27, 54)
"""A block stays in the processor's cache and keeps the filter's matrices narrow. No shape needs compiling."""


def ssim_map(first: Voxels, second: Voxels, data_range: float, box: tuple[slice, ...] = np.s_[:, :, :]) -> Voxels:
    """SSIM at each voxel of `box`, with the paper's 11-voxel Gaussian window and constants (0.01 L)² and (0.03 L)²."""
    spans = [range(size)[part] for size, part in zip(first.shape, box, strict=True)]
    result = np.empty([len(span) for span in spans], np.float32)
    blocks = [
        [(slice(at, at + step), *_window(size, span[at : at + step])) for at in range(0, len(span), step)]
        for size, span, step in zip(first.shape, spans, BLOCK, strict=True)
    ]
    for block in product(*blocks):
        written, read, window = zip(*block, strict=True)
        result[written] = _ssim(first[read], second[read], window, data_range)
    return result


@lru_cache(256)
def _window(size: int, span: range) -> tuple[slice, Voxels]:
    """The voxels that a span's windows read, and their weights, with the image mirrored beyond its edges."""
    mirrored = np.pad(np.arange(size), RADIUS_VOXELS, mode="symmetric")[span.start : span.stop + 2 * RADIUS_VOXELS]
    weights = np.asarray(gaussian_matrix(len(mirrored), SIGMA_VOXELS, RADIUS_VOXELS))[RADIUS_VOXELS:-RADIUS_VOXELS]
    read = np.arange(mirrored.min(), mirrored.max() + 1)
    return slice(read[0], read[-1] + 1), weights @ (mirrored[:, None] == read).astype(np.float32)


def _ssim(first: Voxels, second: Voxels, window: tuple[Voxels, ...], data_range: float) -> Voxels:
    # In terms of the sum and the difference, four filters do the work of five.
    channels = np.empty((4, *first.shape), np.float32)
    np.add(first, second, out=channels[0])
    np.subtract(first, second, out=channels[1])
    np.square(channels[:2], out=channels[2:])
    local = separable(channels, window, order=(0, 1, 2))
    local[:2] **= 2
    local[2:] -= local[:2]
    np.maximum(local, 0, out=local)
    # Of the squared means and of the variances, the first of each pair is the sum's and the second the difference's.
    local[0] += 2 * (0.01 * data_range) ** 2
    local[2] += 2 * (0.03 * data_range) ** 2
    ratios = local[::2] - local[1::2]
    ratios /= local[::2] + local[1::2]
    return np.asarray(ratios[0] * ratios[1])
