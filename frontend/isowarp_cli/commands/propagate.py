"""`isowarp propagate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp.progress import between
from isowarp_cli.image_options import AllowGaps, DifferentPatients, FixedVolume, MovingVolume, RegSource
from isowarp_cli.progress import progress_bar


def command(
    fixed: Annotated[Path, typer.Argument(help="The image that receives the structures.")],
    moving: Annotated[Path, typer.Argument(help="The image they were drawn on.")],
    structures: Annotated[Path, typer.Option(help="The moving image's RTSTRUCT or SEG, or a label map.")],
    transform: Annotated[Path, typer.Option(help="From fixed to moving: an ITK field, an ITK transform or a REG.")],
    out: Annotated[Path, typer.Option(help="The folder for structures/, structures.dcm and propagation.json.")],
    only: Annotated[
        list[str] | None, typer.Option(help="A structure's name, or its number as '#3'. Repeatable.")
    ] = None,
    seg: Annotated[bool, typer.Option("--seg", help="Write a DICOM SEG as well.")] = False,
    reg_source: RegSource = None,
    fixed_volume: FixedVolume = None,
    moving_volume: MovingVolume = None,
    allow_gaps: AllowGaps = False,
    different_patients: DifferentPatients = False,
) -> None:
    """Carry the moving image's structures onto the fixed image. The result is marked as unreviewed."""
    from isowarp.api.structures import propagate, read_structures
    from isowarp.geometry.rasterising import volume_cc
    from isowarp.io import kinds, read_image
    from isowarp.io.saving import prepare_folder
    from isowarp.io.transforms import read_transform

    prepare_folder(out, kinds.PROPAGATION, [fixed, moving, structures, transform])
    with progress_bar() as show:
        show(0, "Reading the images")
        target = read_image(fixed, fixed_volume, allow_gaps=allow_gaps)
        source = read_image(moving, moving_volume, allow_gaps=allow_gaps)
        if seg and not target.provenance:
            raise InputError("A SEG can only be written when the fixed image is DICOM.")
        chosen = read_structures(structures, source)
        if only:
            chosen = replace(chosen, structures=tuple(dict.fromkeys(map(chosen.find, only))))
        if not chosen:
            raise InputError("The file holds no structures.")
        carried = propagate(
            chosen,
            target,
            source,
            read_transform(transform, target, source, source=reg_source),
            different_patients=different_patients,
            progress=between(show, 0.2, 0.8),
        )
        show(0.8, "Saving")
        notes = carried.save(out, seg=seg)
    for before, after in zip(chosen, carried, strict=True):
        if before.has_volume:
            outcome = f"{volume_cc(before):.4g} cc to {volume_cc(after):.4g} cc"
        else:
            outcome = "points or lines" if len(before.points_mm) or before.lines else "empty"
        typer.echo(f"{after.name}: {outcome}. {after.note}".strip())
    for note in notes:
        typer.echo(note)
    typer.echo(f"Written to {out}, unreviewed.")
