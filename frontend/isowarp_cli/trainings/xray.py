"""`isowarp train xray`."""

from pathlib import Path
from typing import Annotated

import typer

from isowarp.settings.xray import XrayTraining
from isowarp_cli.method_options import with_settings
from isowarp_cli.progress import progress_bar
from isowarp_cli.training_options import Minutes, Out, show_model

XRAYS = "Real X-rays to adapt to: a file, folder or zip. They need no geometry and no CT. Repeatable."


@with_settings(XrayTraining)
def command(
    cts: Annotated[list[Path], typer.Argument(help="CTs as DICOM folders, zips or image files; or a folder of them.")],
    out: Out,
    xrays: Annotated[list[Path] | None, typer.Option(help=XRAYS)] = None,
    validate: Annotated[list[Path] | None, typer.Option(help="Another patient's CT to score on. Repeatable.")] = None,
    base: Annotated[Path | None, typer.Option(help="A model to go on from. With --steps 0 it is only adapted.")] = None,
    minutes: Minutes = None,
    *,
    settings: XrayTraining,
) -> None:
    """Train the X-ray networks of Jaganathan et al., for `isowarp locate --model`."""
    import isowarp
    from isowarp.io.cohorts import list_scans
    from isowarp.io.xrays import read_unplaced

    with progress_bar() as show:
        show(0, "Reading the images")
        earlier, real = isowarp.load_xray_model(base) if base else None, read_unplaced(xrays or [])
        taught, kept = list_scans(cts), list_scans(validate or ())
        model = isowarp.train_xray(
            taught, out, xrays=real, validation=kept, base=earlier, settings=settings, minutes=minutes, progress=show
        )
    if real and not model.card.design["adapted_to"]:
        typer.echo("It has not been adapted to the X-rays yet.")
    show_model(out)
