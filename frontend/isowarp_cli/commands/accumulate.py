"""`isowarp accumulate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from isowarp.errors import InputError

if TYPE_CHECKING:
    from isowarp.api.doses import Accumulation
    from isowarp.geometry import Image, Transform
    from isowarp.geometry.dose import Dose

T = TypeVar("T")
NONE = "none"
EACH = "Give it once for each dose, in order"


def command(
    fixed: Annotated[Path, typer.Argument(help="The image to add the doses on.")],
    doses: Annotated[list[Path], typer.Argument(help="RTDOSE files, or NIfTI, NRRD or MetaImage files in Gy.")],
    out: Annotated[Path, typer.Option(help="The folder for dose.nii.gz, dose.dcm, histograms.csv and result.json.")],
    transform: Annotated[
        list[str] | None,
        typer.Option(
            help=f"From FIXED to the dose's image: an ITK field, an ITK transform or a REG. {EACH}, or 'none'."
        ),
    ] = None,
    moving: Annotated[
        list[str] | None,
        typer.Option(help=f"The dose's image, which a REG within one frame of reference needs. {EACH}, or 'none'."),
    ] = None,
    fractions: Annotated[
        list[int] | None, typer.Option(help=f"How many fractions the dose file covers. {EACH}, or once for all.")
    ] = None,
    delivered: Annotated[
        list[str] | None,
        typer.Option(help=f"The fractions of the course to count, such as 1-5,7. {EACH}, or 'all', or once for all."),
    ] = None,
    alpha_beta: Annotated[
        list[str] | None,
        typer.Option(help="Sum as EQD2 with this alpha/beta in Gy. Repeat it as NAME=GY for a structure's own value."),
    ] = None,
    structures: Annotated[Path | None, typer.Option(help="FIXED's RTSTRUCT, SEG or label map, for histograms.")] = None,
) -> None:
    """Warp doses onto an image and add them, physically or as EQD2. The result is marked as unreviewed."""
    from isowarp.api.doses import accumulate
    from isowarp.api.structures import read_structures
    from isowarp.dose.contributions import Contribution, fraction_numbers
    from isowarp.io import read_image
    from isowarp.io.doses import read_dose

    uncounted: Sequence[int | None] = [None] * len(doses)
    options = zip(
        doses,
        _for_each(transform, doses, "--transform") or [NONE] * len(doses),
        _for_each(moving, doses, "--moving") or [NONE] * len(doses),
        _for_each(fractions, doses, "--fractions", shared=True) or uncounted,
        _for_each(delivered, doses, "--delivered", shared=True) or ["all"] * len(doses),
        strict=True,
    )
    ratios = _ratios(alpha_beta or [])
    general_gy = ratios.pop("", None)
    if ratios and not structures:
        raise InputError("An alpha/beta for a structure needs --structures.")
    target = read_image(fixed)
    drawn = read_structures(structures, target) if structures else None
    contributions = []
    for path, registration, image, count, numbers in options:
        try:
            dose = read_dose(path)
            counted = None if numbers == "all" else fraction_numbers(numbers)
            contributions.append(Contribution(dose, _transform(registration, target, image, dose), count, counted))
        except InputError as error:
            raise InputError(f"{path.name}: {error}") from error
    result = accumulate(
        contributions,
        target,
        alpha_beta_gy=general_gy,
        alpha_beta_in={drawn.find(name): value for name, value in ratios.items()} if drawn else None,
        structures=drawn or (),
    )
    notes = result.save(out)
    _print(result)
    for note in notes:
        typer.echo(note)
    typer.echo(f"Written to {out}, unreviewed.")


def _for_each(values: list[T] | None, doses: list[Path], option: str, shared: bool = False) -> list[T]:
    if values and shared and len(values) == 1:
        return values * len(doses)
    if values and len(values) != len(doses):
        raise InputError(f"There are {len(doses)} doses but {len(values)} of {option}; give one for each, in order.")
    return values or []


def _ratios(given: list[str]) -> dict[str, float]:
    """By structure name, with "" for all other tissue."""
    ratios = {}
    for entry in given:
        name, _, value = entry.rpartition("=")
        if name in ratios:
            raise InputError(f"--alpha-beta is given twice for {name or 'the tissue outside the structures'}.")
        try:
            ratios[name] = float(value)
        except ValueError:
            raise InputError(f"--alpha-beta takes a number of Gy, such as 3 or PTV=10, not “{entry}”.") from None
    return ratios


def _transform(path: str, fixed: "Image", moving: str, dose: "Dose") -> "Transform | None":
    from isowarp.geometry import frames_differ
    from isowarp.io import read_image
    from isowarp.io.transforms import is_reg, read_transform

    if path == NONE:
        return None
    frame = dose.grid.frame_of_reference
    if moving == NONE and is_reg(path) and frame == fixed.grid.frame_of_reference:
        raise InputError("The dose shares the fixed image's frame of reference, so a REG needs its image as --moving.")
    image = dose.image if moving == NONE else read_image(moving)
    if frames_differ(frame, image.grid.frame_of_reference):
        raise InputError("The dose does not lie in the frame of reference of its --moving image.")
    return read_transform(path, fixed, image)


def _print(result: "Accumulation") -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    kind = "EQD2" if result.dose.dose_type == "EQD2" else "Dose"
    typer.echo(f"{kind} up to {result.dose.image.voxels.max():.4g} Gy.")
    shown = {"volume": "cc", "unknown": "Unknown %", "mean": "Mean Gy", "d95": "D95 Gy", "d5": "D5 Gy", "max": "Max Gy"}
    table = Table("Structure", *shown.values(), box=None)
    for column in table.columns[1:]:
        column.justify = "right"
    for curve in result.histograms:
        values = {figure.name: figure.value for figure in curve.measurements()}
        table.add_row(
            Text(curve.name), *("unknown" if values[name] is None else f"{values[name]:.2f}" for name in shown)
        )
    if result.histograms:
        Console().print(table)
    if any(curve.unknown_cc for curve in result.histograms):
        typer.echo("A structure's dose figures describe only its known part.")
