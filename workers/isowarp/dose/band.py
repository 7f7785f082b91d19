"""The band that a registration's error puts around a dose-volume histogram. Free of JAX."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from isowarp.dose.histogram import Curve, Histogram, dose_at, from_samples, indices_in, sample_points
from isowarp.geometry import Image
from isowarp.geometry.dose import Dose
from isowarp.geometry.rasterising import pitch_for
from isowarp.geometry.structures import Structure
from isowarp.measurement import Measurement

MOST_POINTS = 500_000
"""In a structure's bounding box. The dose lies on the image's grid here, which is far finer than the plan's."""
MOST_PROBES = 20_000
_TOWARDS_NEIGHBOURS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])
_DIRECTIONS = _TOWARDS_NEIGHBOURS / np.linalg.norm(_TOWARDS_NEIGHBOURS, axis=1, keepdims=True)
_OFFSETS = np.concatenate([_DIRECTIONS, _DIRECTIONS[np.abs(_TOWARDS_NEIGHBOURS).sum(1) == 1] / 2])
"""Within a ball of radius 1. No direction is more than 28° from one of these, which costs a ramp at most 12%."""


@dataclass(frozen=True, eq=False)
class Band:
    """Every point is taken to err to its lowest dose, or to its highest, at once. The true curve lies between."""

    low: Histogram
    nominal: Histogram
    high: Histogram
    unverified_cc: float
    """This volume has no bound, and so may have any dose from none to the greatest."""

    def measurements(self) -> tuple[Measurement, ...]:
        """The lowest and the highest value of each dose figure."""
        return tuple(
            replace(item, name=f"{item.name}_{side}", label=f"{item.label}, at {word}", structure=self.nominal.name)
            for pair in zip(self.low.measurements(), self.high.measurements(), strict=True)
            for item, side, word in zip(pair, ("low", "high"), ("least", "most"), strict=True)
            if item.unit == "Gy"
        )


def histogram_band(dose: Dose, structure: Structure, bound: Image) -> Band:
    """Each point may have any dose within its bound. A gradient would miss the penumbra beside a plateau."""
    lattice, where, volumes_cc = sample_points(dose, structure, pitch_for(structure, MOST_POINTS))
    indices = indices_in(dose.grid, lattice, where)
    doses_gy, known = dose_at(dose, indices)
    radii_mm = ndimage.map_coordinates(
        bound.voxels, indices_in(bound.grid, lattice, where), order=0, mode="grid-constant", cval=np.inf
    )
    verified = np.isfinite(radii_mm)

    # A random sample gives the same curves. The extremes join it, since one point decides a minimum or a maximum.
    ranked = np.flatnonzero(known)[np.argsort(doses_gy[known])]
    count = len(volumes_cc)
    sampled = np.random.default_rng(0).permutation(count)[:MOST_PROBES]
    probes = np.concatenate([sampled, ranked[:200], ranked[-200:]])
    weights_cc = volumes_cc[probes].copy()
    weights_cc[: len(sampled)] *= volumes_cc.sum() / volumes_cc[sampled].sum()
    weights_cc[len(sampled) :] *= 1e-6
    low, high = _extremes(dose, indices[:, probes], np.where(verified, radii_mm, 0)[probes], doses_gy[probes])
    low[~verified[probes]], high[~verified[probes]] = 0, dose.image.voxels.max()
    return Band(
        from_samples(structure.name, low, known[probes], weights_cc),
        from_samples(structure.name, doses_gy, known, volumes_cc),
        from_samples(structure.name, high, known[probes], weights_cc),
        float(volumes_cc[~verified].sum()),
    )


def _extremes(dose: Dose, indices: Curve, radii_mm: Curve, own_gy: Curve) -> tuple[Curve, Curve]:
    low, high = own_gy.copy(), own_gy.copy()
    for offset in _OFFSETS / dose.grid.spacing:
        doses_gy, known = dose_at(dose, indices + offset[:, None] * radii_mm)
        np.minimum(low, doses_gy, out=low, where=known)
        np.maximum(high, doses_gy, out=high, where=known)
    return low, high
