"""Finite differences and pooling over the last three axes. An axis one voxel long has no slope, which gives 2D."""

from collections.abc import Sequence
from itertools import product
from typing import Any, cast

from jax import Array

from isowarp.kernels.filtering import Volume, namespace


def neighbour(volume: Volume, axis: int, step: int) -> Volume:
    """Each voxel's neighbour `step` voxels along a spatial axis; the edge voxel stands in beyond the edge."""
    size: int = volume.shape[axis - 3]
    reach: int = min(abs(step), size - 1)
    if reach == 0:
        return volume

    def part(start: int, stop: int) -> Volume:
        z, y, x = (slice(start, stop) if a == axis else slice(None) for a in range(3))
        return volume[..., z, y, x]

    if step > 0:
        parts = [part(reach, size), *[part(size - 1, size)] * reach]
    else:
        parts = [*[part(0, 1)] * reach, part(0, size - reach)]
    return cast(Volume, namespace(volume).concatenate(parts, axis - 3))


def gradient(volume: Array, spacing_mm: Array) -> list[Array]:
    """Central differences, per mm, along each spatial axis. On the outer faces they are halved."""
    return [(neighbour(volume, a, 1) - neighbour(volume, a, -1)) / (2 * spacing_mm[a]) for a in range(3)]


def volume_change(slopes: Sequence[Volume]) -> Volume:
    """det(I + ∇u), where `slopes[a][c]` is the derivative of component c along axis a."""
    m: list[list[Any]] = [[slopes[a][c] + (a == c) for c in range(3)] for a in range(3)]
    return cast(
        Volume,
        m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1])
        - m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0])
        + m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]),
    )


def pool(volume: Array, shape: Sequence[int]) -> Array:
    """The mean of each block, for a `shape` that divides the volume's. Strided slices fuse; a reduction does not."""
    kz, ky, kx = (size // new for size, new in zip(volume.shape[-3:], shape, strict=True))
    blocks = [volume[..., z::kz, y::ky, x::kx] for z, y, x in product(range(kz), range(ky), range(kx))]
    return sum(blocks[1:], blocks[0]) / len(blocks)
