"""What the subcommands of `isowarp train` share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option(help="The model's folder. The same command goes on from its checkpoint.")]
Minutes = Annotated[
    float | None, typer.Option(min=0.01, help="Take steps for at most this long, then finish the model.")
]


def show_model(folder: Path) -> None:
    """What a training has left in its folder."""
    from isowarp.io.models import read_card

    card = read_card(folder)
    for score in card.scores:
        other = "" if score.untrained is None else f"; without a model, {score.in_words(score.untrained)}"
        typer.echo(f"{score.label}: {score.in_words(score.value)}{other}")
    if not card.scores:
        typer.echo("The model has not been validated; --validate scores it on other patients.")
    if card.steps < (planned := card.design.get("planned_steps", card.settings["steps"])):
        typer.echo(f"The time ran out after {card.steps} of {planned} steps; the same command goes on from there.")
    typer.echo(f"Trained {card.parameters:,} parameters in {card.seconds:.0f} s on {card.device}. Written to {folder}.")
