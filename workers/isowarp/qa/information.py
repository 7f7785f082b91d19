"""Normalised mutual information."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from isowarp.geometry import Voxels

_AT_ONCE = 2**17
"""So many values stay in the processor's cache."""


def normalised_mutual_information(first: Voxels, second: Voxels, bins: int = 64) -> float | None:
    """2 MI / (H₁ + H₂): 0 for unrelated values, 1 where each determines the other. None if both are constant.

    Each image's bins divide its own range evenly.
    """

    def binned(values: Voxels) -> Iterator[NDArray[np.int32]]:
        low = values.min()
        scale = np.float32(bins / (float(values.max() - low) or 1))
        for part in np.array_split(values.ravel(), 1 + values.size // _AT_ONCE):
            yield np.minimum(((part - low) * scale).astype(np.int32), bins - 1)

    cells = (ours * bins + theirs for ours, theirs in zip(binned(first), binned(second), strict=True))
    joint = np.reshape(sum(np.bincount(part, minlength=bins**2) for part in cells), (bins, bins)) / first.size
    separate = entr(joint.sum(0)).sum() + entr(joint.sum(1)).sum()
    return float(2 - 2 * entr(joint).sum() / separate) if separate > 1e-12 else None
