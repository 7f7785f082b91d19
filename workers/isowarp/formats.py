"""The version of everything that Isowarp stores, and the one check of it. docs/backup.md lists them."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

from isowarp.errors import InputError

KEY = "format"


class Format(Enum):
    """Raise a version when an earlier release would misread what is written, and go on reading the earlier ones.

    What changes inside the data folder raises `DATA_FOLDER` too, so that an earlier release stops at its start.
    """

    DATA_FOLDER = "data folder", 1
    BACKUP = "backup", 1
    REGISTRATION = "registration's record", 1
    QUALITY = "QA record", 1
    POSE = "pose", 1
    SEGMENTATION = "segmentation's record", 1
    DOSE = "dose's record", 1
    DOSE_FILE = "dose's description", 1
    PROPAGATION = "propagation's record", 1
    MOTION = "motion record", 1
    COMMISSIONING = "commissioning record", 1
    FILE_LIST = "list of saved files", 1
    STUDY = "study", 1
    CALIBRATION = "calibration", 1
    VALIDATION = "atlas validation", 1
    ATLAS_STORE = "stored atlas", 1
    MODEL = "model", 1
    CHECKPOINT = "checkpoint", 1
    VIEWER = "viewer's data", 1

    def __init__(self, noun: str, version: int) -> None:
        self.noun, self.version = noun, version

    def stamped(self, record: Mapping[str, Any]) -> dict[str, Any]:
        return {KEY: self.version, **record}

    def checked(self, record: object) -> dict[str, Any]:
        """A record that was read, without its stamp. One that has none is of version 1."""
        if not isinstance(record, dict) or type(version := record.get(KEY, 1)) is not int or version < 1:
            raise InputError(f"The {self.noun} is damaged, or is not one that Isowarp wrote.")
        if version > self.version:
            raise InputError(
                f"The {self.noun} has format {version}, from a newer release, and this one reads up to "
                f"{self.version}; upgrade Isowarp."
            )
        return {name: value for name, value in record.items() if name != KEY}
