"""STAPLE (Warfield et al. 2004): expectation maximisation over each rater's sensitivity and specificity."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from isowarp.geometry import Mask, Voxels

MOST_ROUNDS = 1000
SETTLED = 1e-8
NEARLY = 1e-12


@dataclass(frozen=True, eq=False)
class Consensus:
    probability: Voxels
    sensitivity: NDArray[np.float64]
    specificity: NDArray[np.float64]


def staple(masks: Iterable[Mask]) -> Consensus:
    """For up to 64 masks. The prior is their mean share of the array, and the first estimate is their mean.

    Voxels with the same votes have the same answer, so the rounds run over the distinct patterns of votes.
    """
    packed, count = np.zeros((), np.uint64), 0
    for count, mask in enumerate(masks, start=1):
        packed = packed | (mask.astype(np.uint64) << np.uint64(count - 1))
    patterns, pattern_of, voxels = np.unique(packed, return_inverse=True, return_counts=True)
    votes = ((patterns[:, None] >> np.arange(count, dtype=np.uint64)) & np.uint64(1)).astype(np.float64)
    inside = votes.mean(1)
    prior = np.clip(voxels @ inside / voxels.sum(), NEARLY, 1 - NEARLY)
    rates = np.zeros((2, count))
    for _ in range(MOST_ROUNDS):
        found, empty = voxels * inside, voxels * (1 - inside)
        before, rates = (
            rates,
            np.stack([found @ votes / (found.sum() + NEARLY), 1 - empty @ votes / (empty.sum() + NEARLY)]),
        )
        hit, clear = np.clip(rates, NEARLY, 1 - NEARLY)
        against = np.log((1 - hit) / clear)
        inside = expit(np.log(prior / (1 - prior)) + against.sum() + votes @ (np.log(hit / (1 - clear)) - against))
        if np.abs(rates - before).max() < SETTLED:
            break
    return Consensus(inside.astype(np.float32)[pattern_of].reshape(packed.shape), rates[0], rates[1])
