"""Options and help texts that the commands on images share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from isowarp.errors import InputError

FORMATS = "A DICOM folder, zip or file, or a NIfTI, NRRD or MetaImage file."
VOLUME = "Its number, series UID or part of its label, if there are several."
PAIRS = "A table of pairs; or give the option twice, for the fixed and then the moving point list."
NAMES = "NAME, or FIXED_NAME=MOVING_NAME. Repeatable."


def under(panel: str, help: str, *names: str) -> Any:
    """An option that the help lists under a heading."""
    return typer.Option(*names, help=help, rich_help_panel=panel)


def check_used(file: Path | None, option: str, users: dict[str, object]) -> None:
    """Refuse a structure file from which no option takes a structure, since the user expects it to count."""
    if file and not any(users.values()):
        raise InputError(f"{option} would not be used; name a structure in it with {' or '.join(users)}.")


Role = Literal["fixed", "moving"]
RegSource = Annotated[Role | None, under("Input", "The image that the REG moves, if it does not say.")]
FixedVolume = Annotated[str | None, under("Input", f"The fixed volume. {VOLUME}")]
MovingVolume = Annotated[str | None, under("Input", f"The moving volume. {VOLUME}")]
AllowGaps = Annotated[bool, under("Input", "Accept a series with missing slices.", "--allow-gaps")]
DifferentPatients = Annotated[
    bool, under("Input", "Allow two patients, for atlas or research work.", "--different-patients")
]
