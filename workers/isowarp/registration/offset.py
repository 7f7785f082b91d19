"""A search over every shift at once, so that couch offsets and partial overlaps need no starting guess."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import fft

from isowarp.geometry import Grid, Points, Voxels
from isowarp.registration.scan import Scan
from isowarp.registration.similarity import DataTerm, channels

VOXELS_IN_SMALLER_SCAN = 12_000
VOXELS_IN_LARGER_SCAN = 400_000
LEAST_OVERLAP = 0.15


def likely_shifts(fixed: Scan, moving: Scan, term: DataTerm, count: int) -> list[Points]:
    """The shifts from fixed to moving, in mm, at which the images agree best. The scans' axes are taken as parallel."""
    axes = np.array(fixed.grid.shape) > 1
    volumes = sorted(float(np.prod(scan.grid.extent_mm[axes])) for scan in (fixed, moving))
    rank = int(axes.sum())
    scale_mm = max(volumes[0] / VOXELS_IN_SMALLER_SCAN, volumes[1] / VOXELS_IN_LARGER_SCAN) ** (1 / rank)
    spacing = np.minimum(scale_mm, np.minimum(fixed.grid.extent_mm, moving.grid.extent_mm) / 4)

    def describe(scan: Scan) -> tuple[Scan, Voxels, Voxels]:
        shape = np.where(axes, np.ceil(scan.grid.extent_mm / spacing), 1)
        origin = scan.grid.to_patient(np.where(axes, (spacing / scan.grid.spacing - 1) / 2, 0))
        grid = Grid(shape, np.where(axes, spacing, scan.grid.spacing), origin, scan.grid.direction)
        scan = replace(scan, structures=None).on(grid)
        values, weight = scan.values_and_weight()
        return scan, channels(term, values, weight, spacing, scale_mm), weight * scan.focus.values

    (fixed, ours, our_weight), (moving, theirs, their_weight) = describe(fixed), describe(moving)
    size = [fft.next_fast_len(a + b - 1, real=True) for a, b in zip(fixed.grid.shape, moving.grid.shape, strict=True)]

    def spectra(described: Voxels, weight: Voxels) -> tuple[Any, Any, Any]:
        """Of the weight, the energy and the channels."""
        found = fft.rfftn(np.array([weight, (described**2).sum(0) * weight, *(described * weight)]), size, (1, 2, 3))
        return found[0], found[1], found[2:]

    def correlation(cross_spectrum: Any) -> Voxels:
        return np.asarray(fft.irfftn(cross_spectrum, size))

    # The correlation within each overlap (Padfield 2012), times the root of that overlap: chance matches are small.
    our_area, our_energy, our_channels = (spectrum.conj() for spectrum in spectra(ours, our_weight))
    their_area, their_energy, their_channels = spectra(theirs, their_weight)
    energies = correlation(our_energy * their_area), correlation(our_area * their_energy)
    overlap = np.maximum(correlation(our_area * their_area), 0)
    score = correlation((our_channels * their_channels).sum(0)) * np.sqrt(overlap)
    score /= np.sqrt(np.maximum(energies[0], 1e-2) * np.maximum(energies[1], 1e-2))
    score[overlap < LEAST_OVERLAP * overlap.max()] = 0

    high = np.argwhere(score > 0.6 * score.max())
    around = (high[:, None] + np.argwhere(np.ones((3, 3, 3))) - 1) % size
    peaks = high[score[tuple(high.T)] == score[tuple(around.T)].max(0)]
    best = peaks[np.argsort(-score[tuple(peaks.T)])[:count]]
    shifts = np.where(best < moving.grid.shape, best, best - size)
    # Anchored at the middle of the fixed scan, where a small angle between the scans' axes matters least.
    middle = (np.array(fixed.grid.shape) - 1) / 2
    return list(moving.grid.to_patient(middle + shifts) - fixed.grid.centre)
