"""A calibration's file, and the report of the study that it comes from."""

from pathlib import Path
from typing import cast

from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.io import limits
from isowarp.io.documents import read_json
from isowarp.io.records import write_record
from isowarp.settings.calibration import Calibration
from isowarp.settings.study import StudyReport


def write_calibration(calibration: Calibration, path: str | Path) -> None:
    write_record(Path(path), calibration.record())


def read_calibration(path: str | Path) -> Calibration:
    """A file that `isowarp calibrate` wrote, or that was downloaded from the calibration page."""
    return Calibration.from_record(read_json(path, "the calibration file"))


def read_report(path: str | Path) -> StudyReport:
    report = Format.STUDY.stamped(Format.STUDY.checked(read_json(path, "the study file", limits.MAX_TABLE_BYTES)))
    if set(report) != set(StudyReport.__annotations__):
        raise InputError("This is not a study.json that Isowarp wrote.")
    return cast(StudyReport, report)
