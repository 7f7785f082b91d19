"""A calibration's file, and the report of the study that it comes from."""

import json
from pathlib import Path
from typing import Any, cast

from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.settings.calibration import Calibration
from isowarp.settings.study import StudyReport

LARGEST_BYTES = 20_000_000


def write_calibration(calibration: Calibration, path: str | Path) -> None:
    Path(path).write_text(json.dumps(calibration.record(), indent=2) + "\n")


def read_calibration(path: str | Path) -> Calibration:
    """A file that `isowarp calibrate` wrote, or that was downloaded from the calibration page."""
    return Calibration.from_record(_read(path, "calibration"))


def read_report(path: str | Path) -> StudyReport:
    report = Format.STUDY.stamped(Format.STUDY.checked(_read(path, "study")))
    if set(report) != set(StudyReport.__annotations__):
        raise InputError("This is not a study.json that Isowarp wrote.")
    return cast(StudyReport, report)


def _read(path: str | Path, what: str) -> Any:
    with Path(path).open("rb") as file:
        content = file.read(LARGEST_BYTES)
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise InputError(f"The {what} file is not JSON, or is far too large.") from None
