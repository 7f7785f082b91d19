"""`isowarp commission`."""

from pathlib import Path
from typing import Annotated

import typer

from isowarp_cli.progress import progress_bar


def command(
    out: Annotated[Path, typer.Option(help="The folder for commissioning.pdf and commissioning.json.")],
    only: Annotated[list[str] | None, typer.Option(help="The name of a trial to run. Repeatable.")] = None,
    coarse: Annotated[bool, typer.Option("--coarse", help="Use 6 mm voxels: quick, and it proves less.")] = False,
    keep_phantoms: Annotated[
        bool, typer.Option("--keep-phantoms", help="Keep the DICOM series and true fields, under phantoms/.")
    ] = False,
) -> None:
    """Register and judge digital phantoms with known motion, and write a report. Exits with 1 if a trial fails."""
    import isowarp
    from isowarp.io import kinds
    from isowarp.io.saving import saving

    with saving(out, kinds.COMMISSIONING) as draft, progress_bar() as show:
        kept = draft / "phantoms" if keep_phantoms else None
        done = isowarp.commission(only or (), coarse=coarse, phantoms_in=kept, progress=show)
        done.write(draft)
    for outcome in done.outcomes:
        typer.echo(f"{'passed' if outcome.passed else 'FAILED'}  {outcome.trial.name}: {outcome.trial.description}")
    typer.echo(f"The report is {out / 'commissioning.pdf'}.")
    if not done.passed:
        raise typer.Exit(1)
