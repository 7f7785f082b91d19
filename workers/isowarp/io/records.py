"""What results leave beside their images: a record in JSON, DICOM copies, and tables that a spreadsheet may open."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from isowarp.errors import InputError
from isowarp.files import replacing

# A spreadsheet set to another separator starts a cell after a semicolon, tab or line break, even inside our quotes.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[ \u00a0"]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def write_record(path: Path, record: object, *, indent: int | None = 2, allow_nan: bool = True) -> None:
    with replacing(path) as file:
        file.write(json.dumps(record, indent=indent, allow_nan=allow_nan).encode() + b"\n")


def written_as_dicom(noun: str, write: Callable[[], tuple[str, ...] | None]) -> tuple[str, ...]:
    """The writer's notes, or why it refused: a result that DICOM cannot hold is still worth keeping."""
    try:
        return write() or ()
    except InputError as refusal:
        return (f"No {noun} was written. {refusal}",)


def as_text(words: str) -> str:
    """For a cell of a table. A spreadsheet would run a name such as "=PTV-1" as a formula."""
    return _FORMULA.sub(r"\1'", words)
