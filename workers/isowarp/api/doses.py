"""Accumulating doses on an image, and saving the result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from isowarp.dose import accumulation
from isowarp.dose.contributions import Contribution
from isowarp.dose.histogram import Histogram, histogram
from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.geometry import Grid, Voxels
from isowarp.geometry.dose import Dose
from isowarp.geometry.rasterising import to_mask, volume_cc
from isowarp.geometry.structures import Structure
from isowarp.io import rt
from isowarp.io.doses import save_dose, write_curves
from isowarp.io.records import emptied, write_record
from isowarp.io.rt.objects import UNREVIEWED, check_same_patient


@dataclass(frozen=True, eq=False)
class Accumulation:
    dose: Dose
    histograms: tuple[Histogram, ...]
    fixed: rt.Series = field(repr=False)
    contributions: tuple[Contribution, ...] = field(repr=False)

    def record(self) -> dict[str, Any]:
        """Plain JSON, with no patient name or ID."""
        return {
            "format": Format.DOSE.version,
            "dose_type": self.dose.dose_type,
            "max_gy": float(self.dose.image.voxels.max()),
            "unknown_fraction_of_grid": float(1 - self.dose.known.mean()),
            "notes": list(self.dose.notes),
            "doses": [
                {
                    "uid": next(iter(item.dose.uids), None),
                    "warped": item.fixed_to_moving is not None,
                    "fractions": item.fractions,
                    "delivered": item.delivered,
                    "weight": item.weight,
                }
                for item in self.contributions
            ],
            "structures": [
                {"name": curve.name, "measurements": [asdict(figure) for figure in curve.measurements()]}
                for curve in self.histograms
            ],
        }

    def save(self, folder: str | Path, *, review: rt.Review = UNREVIEWED) -> tuple[str, ...]:
        """Write `dose.nii.gz`, `result.json`, and where they apply `known.nii.gz`, `histograms.csv` and `dose.dcm`.

        Returns what the user should be told.
        """
        folder = emptied(folder, "result.json", "dose.dcm", "histograms.csv")
        notes = save_dose(self.dose, folder / "dose.nii.gz", folder / "known.nii.gz")
        if self.fixed.provenance and self.dose.parts:
            notes += rt.write_dose(self.dose, self.fixed, folder / "dose.dcm", review=review, description="Accumulated")
        else:
            notes += (
                *self.dose.notes,
                "No RTDOSE was written: it needs a DICOM image, and doses that name their plan.",
            )
        if self.histograms:
            write_curves(self.histograms, folder / "histograms.csv")
        write_record(folder / "result.json", {"review": review.state, **self.record(), "notes": notes})
        return notes


def accumulate(
    contributions: Sequence[Contribution],
    fixed: rt.Series,
    *,
    alpha_beta_gy: float | None = None,
    alpha_beta_in: Mapping[Structure, float] | None = None,
    structures: Iterable[Structure] = (),
    grid: Grid | None = None,
) -> Accumulation:
    """Warp doses onto the fixed image and add them: physically, or with `alpha_beta_gy` as EQD2.

    `alpha_beta_in` overrides it inside structures, the later where they overlap. Each of `structures` that has a volume
    gets a histogram. The sum lies on `grid`, or else on `dose_grid`.
    """
    for number, item in enumerate(contributions, start=1):
        check_same_patient(item.dose.image.provenance, fixed.provenance, f"Dose {number} belongs to another patient.")
        first = next((other.dose.image.provenance for other in contributions if other.dose.image.provenance), None)
        check_same_patient(item.dose.image.provenance, first, "The doses belong to different patients.")
    grid = grid or dose_grid(contributions, fixed.grid)
    ratio: float | Voxels | None = alpha_beta_gy
    if alpha_beta_in:
        if alpha_beta_gy is None:
            raise InputError("Give an alpha/beta for the tissue outside the structures as well.")
        ratio = np.full(grid.shape, alpha_beta_gy, dtype=np.float32)
        for structure, value in alpha_beta_in.items():
            ratio[to_mask(structure, grid)] = value
    dose = accumulation.accumulate(contributions, grid, alpha_beta_gy=ratio)
    dose = replace(dose, image=replace(dose.image, provenance=fixed.provenance))
    curves = tuple(histogram(dose, structure) for structure in structures if volume_cc(structure) > 0)
    return Accumulation(dose, curves, fixed, tuple(contributions))


def dose_grid(contributions: Sequence[Contribution], image: Grid) -> Grid:
    """The grid of the finest dose that needs no warping, or else the image's box at the finest dose's resolution."""
    grids = sorted((item.dose.grid for item in contributions), key=lambda grid: grid.voxel_volume_mm3)
    for item in contributions:
        own = item.dose.grid
        in_place = item.fixed_to_moving is None and own.frame_of_reference in ("", image.frame_of_reference)
        if in_place and own.voxel_volume_mm3 <= 1.01 * grids[0].voxel_volume_mm3:
            return replace(own, frame_of_reference=image.frame_of_reference)
    spacing_mm = min((min(grid.spacing) for grid in grids), default=1.0)
    return image.resized(np.minimum(np.ceil(image.extent_mm / spacing_mm - 1e-6), image.shape))
