"""Help texts for the commands that take two images."""

from typing import Any

import typer

FORMATS = "A DICOM folder, zip or file, or a NIfTI, NRRD or MetaImage file."
VOLUME = "Its number, series UID or part of its label, if there are several."
PAIRS = "A table of pairs; or give the option twice, for the fixed and then the moving point list."
NAMES = "NAME, or FIXED_NAME=MOVING_NAME. Repeatable."


def under(panel: str, help: str, *names: str) -> Any:
    """An option that the help lists under a heading."""
    return typer.Option(*names, help=help, rich_help_panel=panel)
