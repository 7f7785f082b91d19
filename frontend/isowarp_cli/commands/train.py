"""`isowarp train`, with one subcommand for each kind of model."""

from pathlib import Path
from typing import Annotated

import typer

from isowarp.settings.motion import MotionTraining
from isowarp_cli.motion_options import FrameMs
from isowarp_cli.progress import progress_bar

command = typer.Typer(help="Train a model into a folder. It needs no database.", no_args_is_help=True)

HELP = {option.name: option.help for option in MotionTraining.options()}
Out = Annotated[Path, typer.Option(help="The model's folder. The same command goes on from its checkpoint.")]
Minutes = Annotated[float | None, typer.Option(min=0.01, help="Stop after this long, and write the model as it is.")]


@command.command()
def motion(
    cines: Annotated[list[Path], typer.Argument(help="Unlabelled cines: DICOM folders or zips, or 4D NIfTI files.")],
    out: Out,
    validate: Annotated[list[Path] | None, typer.Option(help="Another patient's cine to score on. Repeatable.")] = None,
    size: Annotated[str, typer.Option(help=HELP["size"])] = MotionTraining.size,
    steps: Annotated[int, typer.Option(help=HELP["steps"])] = MotionTraining.steps,
    learning_rate: Annotated[float, typer.Option(help=HELP["learning_rate"])] = MotionTraining.learning_rate,
    seed: Annotated[int, typer.Option(help=HELP["seed"])] = MotionTraining.seed,
    minutes: Minutes = None,
    frame_ms: FrameMs = None,
) -> None:
    """Train the variational motion model of Gunnarsson et al., for `isowarp track --model`."""
    import isowarp
    from isowarp.io.models import read_card

    settings = MotionTraining(size, steps, learning_rate, seed)  # type: ignore[arg-type]
    with progress_bar() as show:
        show(0, "Reading the cines")
        taught, kept = ([isowarp.read_cine(p, frame_ms=frame_ms) for p in paths] for paths in (cines, validate or ()))
        isowarp.train_motion(taught, out, validation=kept, settings=settings, minutes=minutes, progress=show)
    card = read_card(out)
    for score in card.scores:
        typer.echo(f"{score.label}: {score.value:.1f}{score.unit}; without a model, {score.untrained:.1f}{score.unit}")
    if not card.scores:
        typer.echo("The model has not been validated; --validate scores it on another patient's cine.")
    if card.steps < steps:
        typer.echo(f"The time ran out after {card.steps} of {steps} steps; the same command goes on from there.")
    typer.echo(f"Trained {card.parameters:,} parameters in {card.seconds:.0f} s on {card.device}. Written to {out}.")
