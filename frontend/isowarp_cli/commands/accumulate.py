"""`isowarp accumulate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from isowarp.errors import InputError
from isowarp.progress import between
from isowarp_cli.image_options import VOLUME, AllowGaps, FixedVolume, Role, under
from isowarp_cli.progress import progress_bar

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
    reg_source: Annotated[
        list[str] | None,
        under("Input", f"'fixed' or 'moving': what a REG moves, if it does not say. {EACH}, or once for all."),
    ] = None,
    fixed_volume: FixedVolume = None,
    moving_volume: Annotated[
        list[str] | None, under("Input", f"The volume of --moving. {VOLUME} {EACH}, or 'none'.")
    ] = None,
    allow_gaps: AllowGaps = False,
) -> None:
    """Warp doses onto an image and add them, physically or as EQD2. The result is marked as unreviewed."""
    from isowarp.api.doses import accumulate
    from isowarp.api.structures import read_structures
    from isowarp.dose.contributions import Contribution, check_dose_count, fraction_numbers
    from isowarp.geometry.structures import StructureSet
    from isowarp.io import kinds, read_image
    from isowarp.io.doses import read_dose
    from isowarp.io.saving import prepare_folder

    check_dose_count(len(doses))
    uncounted: Sequence[int | None] = [None] * len(doses)
    options = zip(
        doses,
        _for_each(transform, doses, "--transform") or [NONE] * len(doses),
        _for_each(moving, doses, "--moving") or [NONE] * len(doses),
        _for_each(moving_volume, doses, "--moving-volume") or [NONE] * len(doses),
        [_role(word) for word in _for_each(reg_source, doses, "--reg-source", shared=True) or [NONE] * len(doses)],
        _for_each(fractions, doses, "--fractions", shared=True) or uncounted,
        _for_each(delivered, doses, "--delivered", shared=True) or ["all"] * len(doses),
        strict=True,
    )
    ratios = _ratios(alpha_beta or [])
    general_gy = ratios.pop("", None)
    if ratios and not structures:
        raise InputError("An alpha/beta for a structure needs --structures.")
    prepare_folder(out, kinds.ACCUMULATION, [fixed, *doses, structures, *(transform or ()), *(moving or ())])
    with progress_bar() as show:
        show(0, "Reading the image")
        target = read_image(fixed, fixed_volume, allow_gaps=allow_gaps)
        drawn = read_structures(structures, target) if structures else StructureSet(())
        own_gy = {drawn.find(name): value for name, value in ratios.items()}
        if len(own_gy) < len(ratios):
            raise InputError("--alpha-beta is given twice for one structure.")
        contributions, images = [], []
        for index, (path, registration, folder, volume, source, count, numbers) in enumerate(options):
            show(0.5 * index / len(doses), f"Reading dose {index + 1} of {len(doses)}")
            try:
                dose, image = read_dose(path), None
                if folder != NONE:
                    image = read_image(folder, None if volume == NONE else volume, allow_gaps=allow_gaps)
                    images.append(image.provenance)
                counted = None if numbers == "all" else fraction_numbers(numbers)
                fixed_to_moving = _transform(registration, target, image, dose, source)
                contributions.append(Contribution(dose, fixed_to_moving, count, counted))
            except InputError as error:
                raise InputError(f"{path.name}: {error}") from error
        drawn.check_drawn_on(target.provenance, "the fixed image", images)
        result = accumulate(
            contributions,
            target,
            alpha_beta_gy=general_gy,
            alpha_beta_in=own_gy,
            structures=drawn,
            progress=between(show, 0.5, 0.9),
        )
        show(0.9, "Saving")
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


def _role(word: str) -> Role | None:
    roles: dict[str, Role | None] = {"fixed": "fixed", "moving": "moving", NONE: None}
    if word not in roles:
        raise InputError(f"--reg-source takes fixed, moving or none, not “{word}”.")
    return roles[word]


def _transform(
    path: str, fixed: "Image", moving: "Image | None", dose: "Dose", source: Role | None
) -> "Transform | None":
    from isowarp.geometry import frames_differ
    from isowarp.io.transforms import is_reg, read_transform

    if path == NONE:
        return None
    frame = dose.grid.frame_of_reference
    if moving is None and is_reg(path) and frame == fixed.grid.frame_of_reference:
        raise InputError("The dose shares the fixed image's frame of reference, so a REG needs its image as --moving.")
    image = moving or dose.image
    if frames_differ(frame, image.grid.frame_of_reference):
        raise InputError("The dose does not lie in the frame of reference of its --moving image.")
    return read_transform(path, fixed, image, source=source)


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
