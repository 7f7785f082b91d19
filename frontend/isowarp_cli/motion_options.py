"""What the commands on moving images share."""

from collections.abc import Iterable
from typing import Annotated

import typer

from isowarp.measurement import Measurement

Series = Annotated[str | None, typer.Option(help="Its number or part of its label, if there are several sequences.")]
FrameMs = Annotated[float | None, typer.Option(help="The time between frames, if the files do not give it.")]


def show_measurements(measurements: Iterable[Measurement], notes: Iterable[str] = ()) -> None:
    for item in measurements:
        figure = "" if item.value is None else f"{item.value:.3g} {item.unit}"
        label = f"{item.label}, {item.structure}" if item.structure else item.label
        typer.echo(" ".join(f"{label}: {figure} {item.note}".split()))
    for note in notes:
        typer.echo(note)
