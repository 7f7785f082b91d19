"""What results leave beside their images: a record in JSON, and tables that a spreadsheet may open."""

import json
import re
from pathlib import Path

# A spreadsheet set to another separator starts a cell after a semicolon, tab or line break, even inside our quotes.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[ \u00a0"]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def emptied(folder: str | Path, *names: str) -> Path:
    """The folder, without an earlier run's files of those names or patterns, which could be taken for this run's."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for path in [path for name in names for path in folder.glob(name)]:
        path.unlink()
    return folder


def write_record(path: Path, record: object) -> None:
    path.write_text(json.dumps(record, indent=2) + "\n")


def as_text(words: str) -> str:
    """For a cell of a table. A spreadsheet would run a name such as "=PTV-1" as a formula."""
    return _FORMULA.sub(r"\1'", words)
