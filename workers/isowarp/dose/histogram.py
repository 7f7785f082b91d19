"""Dose-volume histograms. Free of JAX."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from isowarp.errors import InputError
from isowarp.geometry import Grid, Mask
from isowarp.geometry.dose import Dose
from isowarp.geometry.rasterising import occupancy, own_grid, pitch_for
from isowarp.geometry.structures import Structure
from isowarp.measurement import Measurement

Curve = NDArray[np.float64]

BINS = 1000
LATTICE_POINTS = 100_000
"""A small structure's bounding box is sampled this often, however coarse the dose grid is."""


@dataclass(frozen=True, eq=False)
class Histogram:
    """A cumulative histogram. The curve and every dose figure describe only the part whose dose is known."""

    name: str
    volume_cc: float
    unknown_cc: float
    dose_gy: Curve = field(repr=False)
    """Ascending from the minimum to the maximum; empty when no dose is known."""
    at_least_cc: Curve = field(repr=False)
    """The volume that receives at least each of `dose_gy`."""
    mean_gy: float | None

    @property
    def unknown_fraction(self) -> float:
        return self.unknown_cc / self.volume_cc

    def dose_to_cc(self, volume_cc: float) -> float | None:
        """The least dose in the hottest `volume_cc`, such as D2cc."""
        if self.mean_gy is None or volume_cc > self.at_least_cc[0]:
            return None
        return float(np.interp(-volume_cc, -self.at_least_cc, self.dose_gy))

    def dose_to_percent(self, percent: float) -> float | None:
        """The least dose in the hottest `percent` of the volume, such as D95."""
        return None if self.mean_gy is None else self.dose_to_cc(self.at_least_cc[0] * (percent / 100))

    def cc_receiving(self, dose_gy: float) -> float | None:
        """The volume that receives at least `dose_gy`, such as V20."""
        return None if self.mean_gy is None else float(np.interp(dose_gy, self.dose_gy, self.at_least_cc))

    def measurements(self) -> tuple[Measurement, ...]:
        doses = {
            ("mean", "Mean"): self.mean_gy,
            ("min", "Minimum"): self.dose_to_percent(100),
            **{(f"d{percent}", f"D{percent}"): self.dose_to_percent(percent) for percent in (98, 95, 50, 5, 2)},
            ("max", "Maximum"): self.dose_to_percent(0),
        }
        share = f"{self.unknown_fraction:.1%}" if self.unknown_fraction >= 0.001 else "under 0.1%"
        note = f"Leaves out {share} of the structure, where the dose is unknown." if self.unknown_cc else ""
        return (
            Measurement("volume", "Volume", "measured", self.volume_cc, "cc"),
            Measurement("unknown", "Dose unknown", "measured", 100 * self.unknown_fraction, "%"),
            *(
                Measurement(name, label, "failed" if value is None else "measured", value, "Gy", note)
                for (name, label), value in doses.items()
            ),
        )


def histogram(dose: Dose, structure: Structure) -> Histogram:
    """Sample the dose linearly on a lattice through the structure's own planes, weighted by partial volume."""
    lattice, where, volumes_cc = sample_points(dose, structure)
    return from_samples(structure.name, *dose_at(dose, indices_in(dose.grid, lattice, where)), volumes_cc)


def sample_points(dose: Dose, structure: Structure, finest_mm: float = 0) -> tuple[Grid, Curve, Curve]:
    """A lattice, the (3, n) indices of its points in the structure, and the volume in cc that each stands for."""
    dose.check_absolute()
    structure.check_frame(dose.grid)
    if not structure.has_volume or structure.slabs[0].lower_mm == structure.slabs[0].upper_mm:
        raise InputError(f"The structure “{structure.name}” has no volume, so it has no histogram.")
    lattice = own_grid(structure, max(finest_mm, min(pitch_for(structure, LATTICE_POINTS), *dose.grid.spacing)))
    filled = occupancy(structure, lattice)
    where = np.nonzero(filled)
    volumes_cc = filled[where].astype(np.float64) * (lattice.voxel_volume_mm3 / 1000)
    if not len(volumes_cc):
        raise InputError(f"The contours of “{structure.name}” enclose nothing, so it has no histogram.")
    return lattice, np.array(where, dtype=np.float64), volumes_cc


def indices_in(grid: Grid, lattice: Grid, where: Curve) -> Curve:
    to_grid = grid.patient_to_index @ lattice.index_to_patient
    return np.asarray(to_grid[:3, :3] @ where + to_grid[:3, 3:])


def dose_at(dose: Dose, indices: Curve) -> tuple[Curve, Mask]:
    """The dose at (3, n) indices of its grid, and where it is known."""
    known = ((indices >= -0.5) & (indices <= np.array(dose.grid.shape)[:, None] - 0.5)).all(axis=0)
    if dose.image.scanned is not None:
        known &= ndimage.map_coordinates(dose.image.scanned, indices, np.float32, order=1, mode="nearest") > 1 - 1e-4
    return ndimage.map_coordinates(dose.image.voxels, indices, np.float64, order=1, mode="nearest"), known


def from_samples(name: str, doses_gy: Curve, known: Mask, volumes_cc: Curve) -> Histogram:
    total_cc, unknown_cc = float(volumes_cc.sum()), float(volumes_cc[~known].sum())
    if not known.any():
        return Histogram(name, total_cc, unknown_cc, np.empty(0), np.empty(0), None)
    doses_gy, volumes_cc = doses_gy[known], volumes_cc[known]
    edges = np.linspace(doses_gy.min(), doses_gy.max() + 1e-6, BINS + 1)
    bins = ((doses_gy - edges[0]) / (edges[1] - edges[0])).astype(np.intp)
    at_least_cc = np.bincount(bins, volumes_cc, BINS + 1)[::-1].cumsum(dtype=np.float64)[::-1]
    return Histogram(name, total_cc, unknown_cc, edges, at_least_cc, float(np.average(doses_gy, weights=volumes_cc)))
