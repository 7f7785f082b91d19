"""Accumulating doses on an image, and saving the result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from isowarp.api.records import write_result
from isowarp.dose import accumulation
from isowarp.dose.contributions import Contribution
from isowarp.dose.histogram import Histogram, histogram
from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.geometry import Grid, Voxels
from isowarp.geometry.dose import Dose
from isowarp.geometry.rasterising import to_mask, volume_cc
from isowarp.geometry.structures import Structure, StructureSet
from isowarp.io import kinds, rt
from isowarp.io.doses import save_dose, write_curves
from isowarp.io.records import written_as_dicom
from isowarp.io.rt.objects import UNREVIEWED, check_same_patient
from isowarp.io.saving import saving
from isowarp.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Accumulation:
    dose: Dose
    histograms: tuple[Histogram, ...]
    fixed: rt.Series = field(repr=False)
    contributions: tuple[Contribution, ...] = field(repr=False)
    alpha_beta_gy: float | None = None
    alpha_beta_in: Mapping[Structure, float] = field(default_factory=dict, repr=False)

    def record(self) -> dict[str, Any]:
        """Plain JSON, with no patient name or ID."""
        return {
            "format": Format.DOSE.version,
            "dose_type": self.dose.dose_type,
            "alpha_beta_gy": self.alpha_beta_gy,
            "alpha_beta_in": [{"structure": s.name, "alpha_beta_gy": gy} for s, gy in self.alpha_beta_in.items()],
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

        `dose.isowarp.json` tells `read_dose` if it is EQD2 or partly unknown. Returns what the user should be told.
        """
        with saving(folder, kinds.ACCUMULATION) as draft:
            notes = (*save_dose(self.dose, draft / "dose.nii.gz", draft / "known.nii.gz"), *self.dose.notes)
            notes = tuple(dict.fromkeys(notes + self._save_dicom(draft / "dose.dcm", review)))
            if self.histograms:
                write_curves(self.histograms, draft / "histograms.csv")
            write_result(draft, kinds.ACCUMULATION, self.record() | {"review": review.state, "notes": notes})
        return notes

    def _save_dicom(self, path: Path, review: rt.Review) -> tuple[str, ...]:
        if not (self.fixed.provenance and self.dose.parts):
            return ("No RTDOSE was written: it needs a DICOM image, and doses that name their plan.",)
        return written_as_dicom(
            "RTDOSE", lambda: rt.write_dose(self.dose, self.fixed, path, review=review, description="Accumulated")
        )


def accumulate(
    contributions: Sequence[Contribution],
    fixed: rt.Series,
    *,
    alpha_beta_gy: float | None = None,
    alpha_beta_in: Mapping[Structure, float] | None = None,
    structures: Iterable[Structure] = (),
    grid: Grid | None = None,
    progress: Progress | None = None,
) -> Accumulation:
    """Warp doses onto the fixed image and add them: physically, or with `alpha_beta_gy` as EQD2.

    `alpha_beta_in` overrides it inside structures, the later where they overlap. Each of `structures` that has a volume
    gets a histogram. The sum lies on `grid`, or else on `dose_grid`.
    """
    report = progress or silent
    notes = (
        structures.check_drawn_on(fixed.provenance, "the fixed image") if isinstance(structures, StructureSet) else ()
    )
    for number, item in enumerate(contributions, start=1):
        check_same_patient(item.dose.image.provenance, fixed.provenance, f"Dose {number} belongs to another patient.")
        first = next((other.dose.image.provenance for other in contributions if other.dose.image.provenance), None)
        check_same_patient(item.dose.image.provenance, first, "The doses belong to different patients.")
    grid = grid or dose_grid(contributions, fixed.grid)
    ratio: float | Voxels | None = alpha_beta_gy
    if alpha_beta_in:
        if alpha_beta_gy is None:
            raise InputError("Give an alpha/beta for the tissue outside the structures as well.")
        ratio, unused = _alpha_beta_map(alpha_beta_gy, alpha_beta_in, grid)
        notes += unused
    report(0, "Adding the doses")
    dose = accumulation.accumulate(contributions, grid, alpha_beta_gy=ratio)
    dose = replace(dose, image=replace(dose.image, provenance=fixed.provenance), notes=dose.notes + notes)
    solid, curves = [structure for structure in structures if volume_cc(structure) > 0], []
    for index, structure in enumerate(solid):
        report(0.5 + 0.5 * index / len(solid), f"Histogram {index + 1} of {len(solid)}")
        curves.append(histogram(dose, structure))
    general_gy = None if alpha_beta_gy is None else float(alpha_beta_gy)
    own_gy = {structure: float(value) for structure, value in (alpha_beta_in or {}).items()}
    return Accumulation(dose, tuple(curves), fixed, tuple(contributions), general_gy, own_gy)


def _alpha_beta_map(general_gy: float, inside: Mapping[Structure, float], grid: Grid) -> tuple[Voxels, tuple[str, ...]]:
    """Each voxel's alpha/beta, and a note for each structure whose value no voxel got."""
    ratio, free, notes = np.full(grid.shape, general_gy, dtype=np.float32), np.ones(grid.shape, dtype=bool), []
    for structure, value in reversed(list(inside.items())):
        if not structure.has_volume:
            raise InputError(f"The structure “{structure.name}” has no volume, so it cannot have an alpha/beta.")
        mask = to_mask(structure, grid)
        if not (own := mask & free).any():
            cause = "later structures cover it" if mask.any() else "it covers no voxel's centre on the sum's grid"
            notes.append(f"The alpha/beta of “{structure.name}” was not used: {cause}.")
        ratio[own], free[own] = value, False
    return ratio, tuple(reversed(notes))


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
