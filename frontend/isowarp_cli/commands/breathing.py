"""`isowarp breathing`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp_cli.motion_options import Series, show_measurements
from isowarp_cli.progress import progress_bar


def command(
    phases: Annotated[Path, typer.Argument(help="A 4DCT or 4D MR: a DICOM folder or zip, or a 4D NIfTI.")],
    out: Annotated[Path, typer.Option(help="The folder for the mid-position image, envelopes, fields and record.")],
    structures: Annotated[Path | None, typer.Option(help="An RTSTRUCT, SEG or label map, drawn on one phase.")] = None,
    structure: Annotated[list[str] | None, typer.Option(help="Only this structure. Repeatable.")] = None,
    reference_phase: Annotated[
        float | None, typer.Option(help="The phase that they are drawn on, in percent, if their file does not say.")
    ] = None,
    series: Series = None,
) -> None:
    """Model one breath: each structure's trajectory and envelope (ITV), and the mid-position image."""
    import isowarp
    from isowarp.io import kinds
    from isowarp.io.saving import prepare_folder

    if structure and not structures:
        raise InputError("--structure needs --structures.")
    prepare_folder(out, kinds.BREATHING, [phases, structures])
    with progress_bar() as show:
        show(0, "Reading the phases")
        volumes = isowarp.read_phases(phases, series)
        drawn = isowarp.read_structures(structures, volumes.images[0]) if structures else None
        if drawn is not None and structure:
            drawn = replace(drawn, structures=tuple(drawn.find(name) for name in dict.fromkeys(structure)))
        result = isowarp.model_breathing(volumes, drawn or (), reference_percent=reference_phase, progress=show)
        show(1, "Saving")
        notes = result.save(out)
    show_measurements(result.measurements, notes)
    typer.echo(f"Written to {out}, unreviewed.")
