"""`isowarp train motion`."""

from pathlib import Path
from typing import Annotated

import typer

from isowarp.settings.motion import MotionTraining
from isowarp_cli.method_options import with_settings
from isowarp_cli.motion_options import FrameMs
from isowarp_cli.progress import progress_bar
from isowarp_cli.training_options import Minutes, Out, show_model


@with_settings(MotionTraining)
def command(
    cines: Annotated[list[Path], typer.Argument(help="Unlabelled cines: DICOM folders or zips, or 4D NIfTI files.")],
    out: Out,
    validate: Annotated[list[Path] | None, typer.Option(help="Another patient's cine to score on. Repeatable.")] = None,
    minutes: Minutes = None,
    frame_ms: FrameMs = None,
    *,
    settings: MotionTraining,
) -> None:
    """Train the variational motion model of Gunnarsson et al., for `isowarp track --model`."""
    import isowarp

    with progress_bar() as show:
        show(0, "Reading the cines")
        taught, kept = ([isowarp.read_cine(p, frame_ms=frame_ms) for p in paths] for paths in (cines, validate or ()))
        isowarp.train_motion(taught, out, validation=kept, settings=settings, minutes=minutes, progress=show)
    show_model(out)
