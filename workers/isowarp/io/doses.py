"""Doses in any format, and their histograms as a table."""

import csv
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.geometry import Image
from isowarp.geometry.dose import Dose
from isowarp.io import itk, rt
from isowarp.io.documents import read_json
from isowarp.io.reading import is_research_file
from isowarp.io.records import as_text, write_record

if TYPE_CHECKING:
    from isowarp.dose.histogram import Histogram

_MARK = "Isowarp dose: "


@dataclass(frozen=True)
class _Description:
    """What an image file cannot say about a dose."""

    units: str
    dose_type: str
    known: str | None
    """The mask's path, from the dose's folder."""
    notes: tuple[str, ...]


def read_dose(path: str | Path) -> Dose:
    """Read an RTDOSE, or a NIfTI, NRRD or MetaImage file. That holds physical Gy, unless its description says not."""
    if not is_research_file(path := Path(path)):
        return rt.read_dose(path)
    image = replace(itk.read_image(path), modality="RTDOSE")
    note, description = itk.read_note(path), _description_of(path)
    if not description.exists():
        if note.startswith(_MARK):
            raise InputError(
                f"The dose is not plain physical Gy ({note.removeprefix(_MARK)}), and {description.name} is not beside "
                "it; keep the files together, or use its RTDOSE."
            )
        return Dose(image)
    if _note(dose := _as_described(image, description)) != note:
        raise InputError(f"The file {description.name} describes another dose; delete it if it was left behind.")
    return dose


def save_dose(dose: Dose, path: Path, known_path: Path) -> tuple[str, ...]:
    """Write a dose, and beside it a mask of where it is known if that is not everywhere: ITK reads NaN as 0.

    A dose that is more than physical Gy everywhere also gets a description, and its header says that it needs one.
    """
    itk.write_array(dose.image.voxels, dose.grid, path, note=_note(dose))
    mask, notes = None, []
    if not dose.known.all():
        itk.write_array(dose.known.view(np.uint8), dose.grid, known_path)
        mask = known_path.relative_to(path.parent).as_posix()
        notes.append(f"The dose is unknown, not 0 Gy, where {mask} is 0: {1 - dose.known.mean():.1%} of the grid.")
    if _note(dose):
        facts = asdict(_Description(dose.units, dose.dose_type, mask, dose.notes))
        write_record(_description_of(path), Format.DOSE_FILE.stamped(facts))
    return tuple(notes)


def _note(dose: Dose) -> str:
    words = (dose.units, dose.dose_type, "" if dose.known.all() else "partly unknown")
    unusual = ", ".join(word for word in words if word not in ("GY", "PHYSICAL", ""))
    return unusual and _MARK + unusual


def _description_of(path: Path) -> Path:
    """Not plain `.json`, which other tools put beside a NIfTI file."""
    return path.with_name(path.name.removesuffix(".gz")).with_suffix(".isowarp.json")


def _as_described(image: Image, path: Path) -> Dose:
    from pydantic import TypeAdapter, ValidationError  # it takes a while to import

    try:
        facts = TypeAdapter(_Description).validate_python(
            Format.DOSE_FILE.checked(read_json(path, f"the file {path.name}"))
        )
    except ValidationError as error:
        raise InputError(f"The file {path.name}, which describes the dose, is damaged.") from error
    if mask := facts.known:
        known = itk.read_image(path.parent / mask) if (path.parent / mask).is_file() else None
        if known is None or not known.grid.matches(image.grid):
            raise InputError(f"The dose is partly unknown, and its mask {mask} is missing or does not fit it.")
        image = replace(image, scanned=known.voxels != 0)
    return Dose(image, facts.units, facts.dose_type, notes=facts.notes)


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
