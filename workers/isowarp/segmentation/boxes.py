"""Boxes of voxels within one grid."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isowarp.geometry import Box, Mask
from isowarp.registration import anatomy


def box_at(start: ArrayLike, shape: ArrayLike) -> Box:
    return tuple(map(slice, np.asarray(start).tolist(), np.add(start, shape).tolist()))


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)


def union(boxes: Iterable[Box]) -> Box:
    return tuple(slice(min(p.start for p in parts), max(p.stop for p in parts)) for parts in zip(*boxes, strict=True))


def grown(box: Box, voxels: ArrayLike, shape: Sequence[int]) -> Box:
    """With a margin, as far as an array of `shape` allows."""
    margins = np.broadcast_to(np.ceil(voxels), 3).astype(int).tolist()
    sides = zip(box, margins, shape, strict=True)
    return tuple(slice(max(part.start - margin, 0), min(part.stop + margin, size)) for part, margin, size in sides)


def inner(box: Box, outer: Box) -> Box:
    """`box` as it indexes an array that covers `outer`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def moved_to(values: NDArray[Any], box: Box, other: Box) -> NDArray[Any]:
    """An array that covers `box` as one that covers `other`, with zeros where it has nothing."""
    shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, other, strict=True))
    result = np.zeros(shape_of(other), values.dtype)
    if min(shape_of(shared)) > 0:
        result[inner(shared, other)] = values[inner(shared, box)]
    return result


def reaches_edge(mask: Mask, start: ArrayLike, view: Mask) -> bool:
    """Whether a mask that begins at `start` touches a scan's end: its array's edge, or the padding around `view`."""
    wide = np.pad(mask, 1)
    seen = moved_to(view, box_at((0, 0, 0), view.shape), box_at(np.subtract(start, 1), wide.shape))
    return bool((anatomy.grown(wide, range(3)) & ~seen).any())
