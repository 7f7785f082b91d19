"""`isowarp convert`."""

from pathlib import Path
from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp_cli.progress import progress_bar


def command(
    path: Annotated[Path, typer.Argument(help="A DICOM folder, zip or file.")],
    out: Annotated[Path, typer.Option(help="The folder for images/, doses/ and structures/.")],
) -> None:
    """Write one NIfTI file for each image volume, dose and structure, and list what was set aside."""
    from isowarp.api.convert import convert

    with progress_bar() as show:
        done = convert(path, out, show)
    for written in done.written:
        typer.echo(f"{written.path.relative_to(out)}: {written.what}")
        for note in written.notes:
            typer.echo(f"    {note}")
    by_reason: dict[str, list[str]] = {}
    for item in done.left_out:
        by_reason.setdefault(item.reason, []).append(item.name)
    for reason, names in by_reason.items():
        typer.echo(f"Set aside. {reason}")
        for name in names:
            typer.echo(f"    {name}")
    typer.echo(f"{len(done.written)} written to {out}, {len(done.left_out)} set aside.")
    for note in done.notes:
        typer.echo(note)
    if failed := [item for item in done.left_out if item.failed]:
        raise InputError(
            f"{len(failed)} of the files could not be converted, such as {failed[0].name}: {failed[0].reason}"
        )
    if not done.written:
        raise InputError("Nothing was written, because no DICOM image volume, dose or structure was found.")
