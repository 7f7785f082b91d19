"""The structural similarity index (Wang et al. 2004)."""

import math
from functools import lru_cache
from itertools import product

import numpy as np

from isowarp.geometry import Box, Voxels
from isowarp.kernels.filtering import gaussian_matrix

SIGMA_VOXELS = 1.5
RADIUS_VOXELS = 5
BLOCK = (27, 27, 54)
"""A block stays in the processor's cache and keeps the filter's matrices narrow. No shape needs compiling."""


def ssim_map(first: Voxels, second: Voxels, data_range: float, box: Box = np.s_[:, :, :]) -> Voxels:
    """SSIM at each voxel of `box`, with the paper's 11-voxel Gaussian window and constants (0.01 L)² and (0.03 L)²."""
    spans = [range(size)[part] for size, part in zip(first.shape, box, strict=True)]
    result = np.empty([len(span) for span in spans], np.float32)
    blocks = [
        [(slice(at, at + step), *_window(size, span[at : at + step])) for at in range(0, len(span), step)]
        for size, span, step in zip(first.shape, spans, BLOCK, strict=True)
    ]
    # Fresh arrays for each block would be handed back to the system and faulted in again, which triples the time.
    spare = np.empty((2, 4 * math.prod(side + 2 * RADIUS_VOXELS for side in BLOCK)), np.float32)
    for block in product(*blocks):
        written, read, window = zip(*block, strict=True)
        _ssim(first[read], second[read], window, data_range, spare, out=result[written])
    return result


@lru_cache(256)
def _window(size: int, span: range) -> tuple[slice, Voxels]:
    """The voxels that a span's windows read, and their weights, with the image mirrored beyond its edges."""
    mirrored = np.pad(np.arange(size), RADIUS_VOXELS, mode="symmetric")[span.start : span.stop + 2 * RADIUS_VOXELS]
    weights = np.asarray(gaussian_matrix(len(mirrored), SIGMA_VOXELS, RADIUS_VOXELS))[RADIUS_VOXELS:-RADIUS_VOXELS]
    read = np.arange(mirrored.min(), mirrored.max() + 1)
    return slice(read[0], read[-1] + 1), weights @ (mirrored[:, None] == read).astype(np.float32)


def _ssim(
    first: Voxels, second: Voxels, window: tuple[Voxels, ...], data_range: float, spare: Voxels, out: Voxels
) -> None:
    def scratch(row: int, *shape: int) -> Voxels:
        return spare[row, : math.prod(shape)].reshape(shape)

    # In terms of the sum and the difference, four filters do the work of five.
    (z, y, x), (_, height, width) = out.shape, first.shape
    channels = scratch(0, 4, *first.shape)
    np.add(first, second, out=channels[0])
    np.subtract(first, second, out=channels[1])
    np.square(channels[:2], out=channels[2:])
    slices = np.matmul(window[0], channels.reshape(4, -1, height * width), out=scratch(1, 4, z, height * width))
    rows = np.matmul(window[1], slices.reshape(-1, height, width), out=scratch(0, 4 * z, y, width))
    local = np.matmul(rows.reshape(-1, width), window[2].T, out=scratch(1, 4 * z * y, x)).reshape(4, z, y, x)
    local[:2] **= 2
    local[2:] -= local[:2]
    np.maximum(local, 0, out=local)
    # Of the squared means and of the variances, the first of each pair is the sum's and the second the difference's.
    local[0] += 2 * (0.01 * data_range) ** 2
    local[2] += 2 * (0.03 * data_range) ** 2
    ratios, sums = scratch(0, 2, 2, z, y, x)
    np.subtract(local[::2], local[1::2], out=ratios)
    ratios /= np.add(local[::2], local[1::2], out=sums)
    np.multiply(ratios[0], ratios[1], out=out)
