"""The moving image under a rigid alignment that a person is adjusting, a slice at a time."""

from pathlib import Path

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import LinearTransform, Voxels
from isowarp_platform.viewing.bricks import sample_bricks
from isowarp_platform.viewing.manifests import Manifest

CHANNEL = "aligned:"
"""Followed by the first three rows of the fixed-to-moving matrix, with semicolons between its twelve numbers."""
FARTHEST_MM = 10_000


def rigid_from_rows(numbers: list[float]) -> LinearTransform:
    """From a fixed-to-moving matrix, row by row. Its last row may be left out, and its rotation rounded."""
    numbers = numbers[:12] if numbers[12:] == [0, 0, 0, 1] else numbers
    if len(numbers) != 12 or not (np.abs(numbers) < FARTHEST_MM).all():
        raise InputError("An alignment is twelve numbers: three rows of a rotation, each followed by a shift in mm.")
    matrix = np.vstack([np.reshape(numbers, (3, 4)), (0, 0, 0, 1)])
    if not np.allclose(np.linalg.svd(matrix[:3, :3], compute_uv=False), 1, atol=1e-3) or np.linalg.det(matrix) < 0:
        raise InputError("An alignment can only rotate and shift, but this one also stretches or mirrors.")
    return LinearTransform(matrix)


def sample_aligned(voxels: Path, moving: Manifest, scene: Manifest, channel: str, axis: int, index: int) -> Voxels:
    """`voxels` is the file of the moving image's own scene. NaN lies outside it."""
    try:
        numbers = list(map(float, channel.removeprefix(CHANNEL).split(";")))
    except ValueError:
        numbers = []
    fixed_to_moving = rigid_from_rows(numbers).fixed_to_moving
    to_moving = np.linalg.inv(moving["index_to_patient"]) @ fixed_to_moving @ scene["index_to_patient"]
    down, right = np.delete(np.arange(3), axis)
    rows, columns = np.arange(scene["shape"][down]), np.arange(scene["shape"][right])
    indices = [
        np.add.outer(
            (row[3] + row[axis] * index + row[down] * rows).astype(np.float32),
            (row[right] * columns).astype(np.float32),
        )
        for row in to_moving[:3]
    ]
    return sample_bricks(voxels, moving["shape"], indices)
