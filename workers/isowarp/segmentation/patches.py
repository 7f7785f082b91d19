"""Weights that vary from place to place: locally weighted voting, and joint label fusion (Wang et al. 2013).

Both first let each atlas search a voxel or two for the patches that match the target's best, which mends what the
registration left. A patch is a Gaussian window, so comparing all patches at one offset is one pass of the filter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from isowarp.geometry import Grid, Voxels
from isowarp.kernels.filtering import gaussian_matrix, resize, resize_matrix, separable
from isowarp.registration.similarity import DataTerm, channels
from isowarp.segmentation.boxes import box_at, grown, shape_of
from isowarp.segmentation.panel import Panel, in_parallel
from isowarp.segmentation.shelf import Shelved
from isowarp.segmentation.warping import FULL, Proposal

TERM = DataTerm("correlation", 2.0, 0.02, broad_share=0.4)
JOINT_SHARE = 0.36
"""The sigma of the window for joint weights, as a share of the typical structure's radius. The search's is a voxel."""
SEARCH_VOXELS = 1.5
MISMATCH_FLOOR = 0.01
RIDGE = 0.1
LEAST_WEIGHT = 1e-3
"""A negative weight would offset other atlases' errors, and those atlases may lack the structure."""
BLOCK_NODES = 12
MOST_BLOCK_VALUES = 48_000_000
"""A block holds every atlas's errors at once, so it shrinks where structures are large and atlases many."""


@dataclass(frozen=True, eq=False)
class Searched:
    """An atlas after its search."""

    proposal: Proposal
    strength: Shelved
    """The sum over the offsets of (mean squared difference of the patches)⁻³."""
    error: Shelved
    """The absolute difference from the target that is left."""


def _joint_sigma_mm(panel: Panel) -> float:
    volumes_mm3 = [float(votes.sum()) * panel.grid.voxel_volume_mm3 for votes in panel.votes.values()]
    return max(2 * _voxel_mm(panel.grid), JOINT_SHARE * float(np.cbrt(np.median(volumes_mm3) * 3 / (4 * np.pi))))


def search(panel: Panel) -> list[Searched]:
    """Each atlas becomes a blend of its own shifted copies, weighted at each voxel by how well their patches match."""
    grid, spacing = panel.grid, np.array(panel.grid.spacing, np.float32)
    radius_mm = SEARCH_VOXELS * _voxel_mm(grid)
    reach = np.minimum(radius_mm // spacing, 3).astype(int)
    offsets = [o for o in product(*(range(-r, r + 1) for r in reach)) if np.linalg.norm(o * spacing) <= radius_mm]
    window = _window(grid, _voxel_mm(grid))

    def standardised(values: Voxels) -> Voxels:
        return np.asarray(channels(TERM, values, np.ones_like(values), spacing, _voxel_mm(grid))[0])

    def padded(values: Voxels) -> Voxels:
        return np.pad(values, np.stack([reach, reach], 1), mode="edge")

    ours = standardised(panel.image)

    def searched(proposal: Proposal) -> Searched:
        theirs = padded(standardised(proposal.image.read()))
        boxes = {name: grown(box, reach, grid.shape) for name, (box, _) in proposal.shares.items()}
        filled = {name: padded(proposal.occupancy(name, box)) for name, box in boxes.items()}
        sums = {name: np.zeros(shape_of(box), np.float32) for name, box in boxes.items()}
        strength, error = np.zeros_like(ours), np.zeros_like(ours)
        for offset in offsets:
            start = (reach + offset).tolist()
            difference = theirs[box_at(start, grid.shape)] - ours
            likeness = 1 / (separable(difference * difference, window) + np.float32(MISMATCH_FLOOR))
            likeness *= likeness * likeness
            strength += likeness
            error += likeness * difference
            for name, total in sums.items():
                total += likeness[boxes[name]] * filled[name][box_at(start, total.shape)]
        put = panel.shelf.put
        shares = {
            name: (box, put(np.rint(FULL * sums[name] / strength[box]).astype(np.uint8))) for name, box in boxes.items()
        }
        return Searched(replace(proposal, shares=shares), put(strength), put(np.abs(error / strength)))

    return in_parallel(searched, panel.proposals)


def local_weights(atlases: Sequence[Searched]) -> Iterator[Voxels]:
    total = sum(atlas.strength.read() for atlas in atlases)
    return (atlas.strength.read() / total for atlas in atlases)


def joint_weights(panel: Panel, atlases: Sequence[Searched]) -> Iterator[Voxels]:
    """w ∝ (M + λI)⁻¹ 1, where Mᵢⱼ = (the patch's mean of |eᵢ| |eⱼ|)². Atlases that err alike then count as one.

    The weights vary no faster than a patch, so they are solved on nodes two sigmas apart, a block at a time.
    """
    grid, sigma_mm = panel.grid, _joint_sigma_mm(panel)
    nodes = grid.resized(np.clip(np.round(grid.extent_mm / (2 * sigma_mm)), 1, grid.shape))
    windows = [
        resize_matrix(*sizes) @ w for *sizes, w in zip(nodes.shape, grid.shape, _window(grid, sigma_mm), strict=True)
    ]
    weights = np.empty((len(atlases), *nodes.shape), np.float16)
    side = _block_side(grid, nodes, len(atlases))

    def solve(start: tuple[int, ...]) -> None:
        block = box_at(start, side)
        used = [np.flatnonzero(w[part].max(0) > 0.02 * w[part].max()) for w, part in zip(windows, block, strict=True)]
        z, y, x = (slice(found[0], found[-1] + 1) for found in used)
        matrices = [w[part, read] for w, part, read in zip(windows, block, (z, y, x), strict=True)]
        errors = np.stack([atlas.error.read(z)[:, y, x].copy() for atlas in atlases])
        weights[(slice(None), *block)] = _least_error_weights(errors, matrices)

    in_parallel(solve, product(*(range(0, size, side) for size in nodes.shape)))
    return (resize(own.astype(np.float32), grid.shape) for own in weights)


def _block_side(grid: Grid, nodes: Grid, atlases: int) -> int:
    """In nodes. Their windows reach a node and a half beyond the block on each side."""

    def values(side: int) -> float:
        return float(atlases * grid.size * np.minimum((side + 3) / np.array(nodes.shape), 1).prod())

    return next((side for side in range(BLOCK_NODES, 1, -1) if values(side) <= MOST_BLOCK_VALUES), 1)


def _least_error_weights(errors: Voxels, windows: Sequence[NDArray[np.float32]]) -> Voxels:
    count, shape = len(errors), [len(window) for window in windows]
    shared = np.empty((count, count, *shape), np.float32)
    for index, error in enumerate(errors):
        shared[index, index:] = shared[index:, index] = separable(error * errors[index:], windows) ** 2
    system = np.ascontiguousarray(shared.reshape(count, count, -1).transpose(2, 0, 1))
    diagonal = np.einsum("nii->ni", system)
    diagonal += RIDGE * diagonal.mean(1, keepdims=True) + 1e-9
    weights = np.linalg.solve(system, np.ones((len(system), count, 1), np.float32))[..., 0]
    weights = np.maximum(weights / weights.sum(1, keepdims=True), LEAST_WEIGHT)
    return np.asarray((weights / weights.sum(1, keepdims=True)).T.reshape(count, *shape), np.float32)


def _voxel_mm(grid: Grid) -> float:
    return float(np.cbrt(grid.voxel_volume_mm3))


def _window(grid: Grid, sigma_mm: float) -> list[NDArray[np.float32]]:
    return [np.asarray(gaussian_matrix(size, sigma_mm / mm)) for size, mm in zip(grid.shape, grid.spacing, strict=True)]
