"""A volume on disk as small cubes, so that a slice across any axis touches only one thin slab of the file."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isowarp.geometry import Mask, Voxels

EDGE = 16
SAMPLED_AT_ONCE = 2**14
UNKNOWN: dict[str, float] = {"<i2": -32768, "<f2": np.nan, "<f4": np.nan}
"""For each stored type, the value of a voxel that lies outside the scan or the map's region."""


def exact_type(voxels: Voxels) -> str:
    """The smallest stored type that changes no value."""
    for part in voxels:
        if np.abs(part).max() > 32767 or not np.array_equal(part, np.rint(part)):
            return "<f4"
    return "<i2"


def brief_type(voxels: Voxels) -> str:
    """For a map, where three significant digits are enough. It may hold infinity."""
    fits = all(np.abs(part).max(initial=0, where=np.isfinite(part)) < np.finfo(np.float16).max for part in voxels)
    return "<f2" if fits else "<f4"


def write_bricks(path: Path, voxels: Voxels, known: Mask | None, dtype: str, infinite: Mask | None = None) -> None:
    counts = [-(-size // EDGE) for size in voxels.shape]
    edges = [min(EDGE, size) for size in voxels.shape]
    slab = np.zeros((edges[0], counts[1] * edges[1], counts[2] * edges[2]), dtype)
    with path.open("wb") as file:
        header = {"descr": dtype, "fortran_order": False, "shape": (*counts, *edges)}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, len(voxels), EDGE):
            part = voxels[start : start + EDGE]
            filled = slab[: len(part), : part.shape[1], : part.shape[2]]
            shown = True if known is None else known[start : start + EDGE]
            # Converting to half floats is the slow part, and most of a map lies outside the body.
            filled[...] = UNKNOWN[dtype]
            np.copyto(filled, part, casting="unsafe", where=shown)
            if infinite is not None:
                np.copyto(filled, np.inf, where=shown & infinite[start : start + EDGE])
            rows = slab.view(f"V{edges[2] * slab.itemsize}").reshape(edges[0], counts[1], edges[1], counts[2])
            file.write(np.ascontiguousarray(rows.transpose(1, 3, 0, 2)).view(np.uint8).data)


def read_slice(path: Path, shape: list[int], axis: int, index: int) -> NDArray[Any]:
    """`volume.take(index, axis)`. The file is mapped only for the call, so the process keeps none of it."""
    bricks = np.load(path, mmap_mode="r")
    where: list[int | slice] = [slice(None)] * 6
    where[axis], where[axis + 3] = divmod(index, EDGE)
    tiles = np.array(bricks[tuple(where)].transpose(0, 2, 1, 3), order="C")
    rows, columns = np.delete(shape, axis)
    return tiles.reshape(tiles.shape[0] * tiles.shape[1], -1)[:rows, :columns]


def as_floats(stored: NDArray[Any]) -> Voxels:
    """With NaN for what is unknown, whatever the stored type."""
    values = stored.astype(np.float32)
    if stored.dtype.kind == "i":
        values[stored == UNKNOWN["<i2"]] = np.nan
    return values


def sample_bricks(path: Path, shape: list[int], indices: Sequence[Voxels]) -> Voxels:
    """Interpolate linearly at fractional voxels, given one array for each axis. NaN lies outside the volume."""
    bricks = np.asarray(np.load(path, mmap_mode="r"))
    # A few rows at a time stay in the processor's cache, and leave no large blocks in the web process's threads.
    parts = zip(*(np.array_split(along, 1 + along.size // SAMPLED_AT_ONCE) for along in indices), strict=True)
    return np.concatenate([_interpolated(bricks, shape, part) for part in parts])


def _interpolated(bricks: NDArray[Any], shape: list[int], indices: Sequence[Voxels]) -> Voxels:
    strides = np.array(bricks.strides) // bricks.itemsize
    inside = np.logical_and.reduce([np.abs(indices[a] - (size - 1) / 2) <= size / 2 for a, size in enumerate(shape)])
    ends, weights = [], []
    for axis, size in enumerate(shape):
        # A voxel's place in the file is a sum with one term for each axis.
        brick, within = np.divmod(np.minimum(np.arange(size + 1), size - 1), EDGE)
        offsets = brick * strides[axis] + within * strides[axis + 3]
        clipped = np.clip(indices[axis][inside], 0, size - 1)
        lower = clipped.astype(np.intp)
        ends.append((offsets.take(lower), offsets[1:].take(lower)))
        weights.append(clipped - np.floor(clipped))
    values = [as_floats(bricks.reshape(-1).take(sum(corner))) for corner in product(*ends)]
    for weight in reversed(weights):
        values = [below + (above - below) * weight for below, above in zip(values[::2], values[1::2], strict=True)]
    sampled = np.full(inside.shape, np.nan, dtype=np.float32)
    sampled[inside] = values[0]
    return sampled
