"""`isowarp train registration`."""

from pathlib import Path
from typing import Annotated

import typer

from isowarp.settings.learned import RegistrationTraining
from isowarp_cli.method_options import with_settings
from isowarp_cli.progress import progress_bar
from isowarp_cli.training_options import Minutes, Out, show_model

SCANS = "Files, DICOM folders or zips, or a folder of them."


@with_settings(RegistrationTraining)
def command(
    images: Annotated[list[Path], typer.Argument(help=f"Unlabelled scans of one anatomy. {SCANS}")],
    out: Out,
    validate: Annotated[list[Path] | None, typer.Option(help="Other patients' scans to score on. Repeatable.")] = None,
    minutes: Minutes = None,
    *,
    settings: RegistrationTraining,
) -> None:
    """Train an LDDMM-GAN (Ramon et al.), for `isowarp register --model`."""
    import isowarp
    from isowarp.io.cohorts import list_scans

    taught, kept = list_scans(images), list_scans(validate or ())
    typer.echo(f"Scans to train on: {len(taught)}. To validate on: {len(kept)}.")
    with progress_bar() as show:
        isowarp.train_registration(taught, out, validation=kept, settings=settings, minutes=minutes, progress=show)
    show_model(out)
