"""Doses in any format, and their histograms as a table."""

import csv
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from isowarp.geometry.dose import Dose
from isowarp.io import itk, rt
from isowarp.io.reading import is_research_file
from isowarp.io.records import as_text

if TYPE_CHECKING:
    from isowarp.dose.histogram import Histogram


def read_dose(path: str | Path) -> Dose:
    """Read an RTDOSE, or a NIfTI, NRRD or MetaImage file whose values are Gy."""
    if is_research_file(Path(path)):
        return Dose(replace(itk.read_image(path), modality="RTDOSE"))
    return rt.read_dose(path)


def save_dose(dose: Dose, path: Path, known_path: Path) -> tuple[str, ...]:
    """Write a dose, and beside it a mask of where it is known if that is not everywhere: ITK reads NaN as 0."""
    itk.write_image(dose.image, path)
    if dose.known.all():
        known_path.unlink(missing_ok=True)
        return ()
    itk.write_array(dose.known.view(np.uint8), dose.grid, known_path)
    mask = known_path.relative_to(path.parent)
    return (f"The dose is unknown, not 0 Gy, where {mask} is 0: {1 - dose.known.mean():.1%} of the grid.",)


def write_curves(histograms: Iterable["Histogram"], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(("structure", "dose_gy", "volume_cc", "volume_percent"))
        for curve in histograms:
            name = as_text(curve.name)
            for dose_gy, at_least_cc in zip(curve.dose_gy, curve.at_least_cc, strict=True):
                table.writerow(
                    (name, f"{dose_gy:.4f}", f"{at_least_cc:.6g}", f"{100 * at_least_cc / curve.volume_cc:.3f}")
                )
