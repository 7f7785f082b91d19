"""`isowarp propagate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from isowarp.errors import InputError
from isowarp_cli.image_options import DifferentPatients


def command(
    fixed: Annotated[Path, typer.Argument(help="The image that receives the structures.")],
    moving: Annotated[Path, typer.Argument(help="The image they were drawn on.")],
    structures: Annotated[Path, typer.Option(help="The moving image's RTSTRUCT or SEG, or a label map.")],
    transform: Annotated[Path, typer.Option(help="From fixed to moving: an ITK field, an ITK transform or a REG.")],
    out: Annotated[Path, typer.Option(help="The folder for structures/ and structures.dcm.")],
    only: Annotated[
        list[str] | None, typer.Option(help="A structure's name, or its number as '#3'. Repeatable.")
    ] = None,
    seg: Annotated[bool, typer.Option("--seg", help="Write a DICOM SEG as well.")] = False,
    reg_source: Annotated[
        Literal["fixed", "moving"] | None, typer.Option(help="The image that the REG moves, if it does not say.")
    ] = None,
    different_patients: DifferentPatients = False,
) -> None:
    """Carry the moving image's structures onto the fixed image. The result is marked as unreviewed."""
    from isowarp.api.structures import propagate, read_structures, save_structures
    from isowarp.geometry.rasterising import volume_cc
    from isowarp.io import read_image
    from isowarp.io.transforms import read_transform

    target, source = read_image(fixed), read_image(moving)
    if seg and not target.provenance:
        raise InputError("A SEG can only be written when the fixed image is DICOM.")
    drawn = read_structures(structures, source)
    chosen = list(dict.fromkeys(map(drawn.find, only))) if only else list(drawn)
    if not chosen:
        raise InputError("The file holds no structures.")
    fixed_to_moving = read_transform(transform, target, source, source=reg_source)

    def report(_: float, message: str) -> None:
        typer.echo(message, err=True)

    carried = propagate(chosen, target, source, fixed_to_moving, different_patients=different_patients, progress=report)
    paths = save_structures(carried, target, out, seg=seg)
    for before, after in zip(chosen, carried, strict=True):
        if before.has_volume:
            outcome = f"{volume_cc(before):.4g} cc to {volume_cc(after):.4g} cc"
        else:
            outcome = "points or lines" if len(before.points_mm) or before.lines else "empty"
        typer.echo(f"{after.name}: {outcome}. {after.note}".strip())
    typer.echo(f"{len(paths)} files written to {out}, unreviewed.")
