"""Label maps, whose values number structures, and the boxes around masks."""

import numpy as np
from scipy import ndimage

from isowarp.errors import InputError
from isowarp.geometry.grid import Box
from isowarp.geometry.image import Mask, Voxels

MOST_LABELS = 1_000
LARGEST_LABEL = 2**24 - 1
"""Images hold single-precision numbers, in which larger labels run together."""


def present_labels(voxels: Voxels, largest: int = LARGEST_LABEL) -> Voxels:
    """In ascending order. Raises InputError for an image that is no label map."""
    present = np.unique(voxels[voxels != 0])
    if (present != np.round(present)).any() or (present < 0).any() or (present > largest).any():
        raise InputError(f"The labels are not whole numbers from 1 to {largest:,}, with 0 for the background.")
    if len(present) > MOST_LABELS:
        raise InputError(f"The labels hold more than {MOST_LABELS:,} values; the file may be an image.")
    return present


def label_boxes(voxels: Voxels) -> dict[int, Box]:
    present = present_labels(voxels)
    boxes = ndimage.find_objects(np.searchsorted(present, voxels, side="right"))
    return dict(zip(present.astype(int).tolist(), boxes, strict=True))


def mask_box(mask: Mask, margin: int = 0) -> Box:
    """The smallest box around a mask that is not empty, grown by `margin` voxels."""
    plane = np.asarray(mask.any(0))
    spans = [np.flatnonzero(line) for line in (mask.reshape(len(mask), -1).any(1), plane.any(1), plane.any(0))]
    return tuple(slice(max(int(span[0]) - margin, 0), int(span[-1]) + 1 + margin) for span in spans)
