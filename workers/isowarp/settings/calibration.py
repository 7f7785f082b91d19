"""What a department's study adds to the judging of a registration: one more check, which can only be stricter."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.geometry import Image
from isowarp.measurement import Measurement
from isowarp.settings.criteria import CRITERIA, SCREENING


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold on one criterion, and how it did on patients that had no part in choosing it."""

    criterion: str
    threshold: float
    cutoff_mm: float = 0.0
    """The study called a mean error above this unacceptable."""
    sensitivity: float = 0.0
    """The share of unacceptable cases that were flagged."""
    specificity: float = 0.0
    """The share of acceptable cases that were not."""
    intercept_mm: float = 0.0
    slope_mm: float = 0.0
    """The study's line from the criterion to the mean error."""

    def __post_init__(self) -> None:
        if self.criterion not in SCREENING:
            raise InputError(f"An operating point is set on one of {', '.join(SCREENING)}, which need no contours.")
        for name, value in asdict(self).items():
            if name != "criterion" and not (type(value) in (int, float) and math.isfinite(value)):
                raise InputError(f"The operating point's {name} must be a number.")


@dataclass(frozen=True)
class Calibration:
    """An operating point for pairs whose images are both of one modality."""

    modality: str
    """Empty for research files that name none and hold no CT numbers."""
    version: int
    operating_point: OperatingPoint

    def __post_init__(self) -> None:
        if not isinstance(self.modality, str) or type(self.version) is not int or self.version < 1:
            raise InputError("A calibration names its modality as text, and its version as a whole number from 1.")

    @property
    def label(self) -> str:
        return f"{self.modality} calibration version {self.version}".strip()

    def check_pair(self, fixed: Image, moving: Image) -> None:
        found = modality_of(fixed), modality_of(moving)
        if found != (self.modality, self.modality):
            ours, first, second = (name or "an unnamed modality" for name in (self.modality, *found))
            raise InputError(f"The calibration was made for {ours}, and these images are of {first} and {second}.")

    def screen(self, values: Mapping[str, float | None]) -> Measurement:
        """The criterion against its threshold, from the region's values by name. A missing value is not within it."""
        point = self.operating_point
        criterion, value = CRITERIA[point.criterion], values.get(point.criterion)
        if value is None or not math.isfinite(value):
            value, note = None, "The calibrated criterion could not be measured."
        else:
            predicted_mm = max(point.intercept_mm + point.slope_mm * value, 0)
            note = f"In the study, this value went with a mean error of {predicted_mm:.1f} mm."
        return Measurement(
            "calibration",
            f"{criterion.label}, against {self.label}",
            "failed" if value is None else "measured",
            value,
            criterion.unit,
            note,
            limit=point.threshold,
            limit_is="least" if criterion.higher_is_better else "most",
        )

    def record(self) -> dict[str, Any]:
        return Format.CALIBRATION.stamped(asdict(self))

    @classmethod
    def from_record(cls, record: object) -> "Calibration":
        parts = Format.CALIBRATION.checked(record)
        try:
            return cls(parts["modality"], parts["version"], OperatingPoint(**parts["operating_point"]))
        except (KeyError, TypeError):
            raise InputError("The calibration lacks a part, or has one that Isowarp does not know.") from None


def modality_of(image: Image) -> str:
    return image.modality or ("CT" if image.is_hounsfield else "")
