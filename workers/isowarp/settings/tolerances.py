"""The limits that a proposed verdict is held against."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

from isowarp.settings.schema import Settings, Value, setting


@dataclass(frozen=True)
class Tolerances(Settings):
    """The defaults are the looser end of AAPM TG-132's Table III: 3 mm, a Dice of 0.8 and no folding.

    TG-132 knows no error map, so the limits on the map's spread and extent are Isowarp's own.
    """

    error_mm: float = setting(
        3.0, "The largest mean error: predicted, at landmarks, and of inverse consistency.", limits=(0.1, 50)
    )
    local_factor: float = setting(2.0, "A place or landmark is far off beyond this many times that.", limits=(1, 20))
    local_percent: float = setting(5.0, "The share of a mask or structure that may be far off.", limits=(0, 100))
    bound_factor: float = setting(
        2.0, "The mean 90% bound may be this many times the mean error's limit.", limits=(1, 20)
    )
    unverified_percent: float = setting(
        15.0, "The largest share of the region that may lie outside either scan.", limits=(0, 100)
    )
    folded_percent: float = setting(0.0, "The largest share of the region that may fold.", limits=(0, 100))
    surface_distance_mm: float = setting(
        3.0, "The largest mean distance between a structure's two outlines.", limits=(0.1, 50)
    )
    dice: float = setting(0.8, "The least Dice of a structure.", limits=(0, 1))

    @property
    def local_mm(self) -> float:
        return self.local_factor * self.error_mm

    @property
    def bound_mm(self) -> float:
        return self.bound_factor * self.error_mm

    def record(self) -> dict[str, Value]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: Mapping[str, object]) -> Self:
        """Absent limits take their defaults."""
        return cls.from_values(record)

    @classmethod
    def _subject(cls) -> str:
        return "A tolerance profile"


PROFILES = {
    "standard": Tolerances(),
    "strict": Tolerances(error_mm=2.0, surface_distance_mm=2.0, dice=0.9),
    "stereotactic": Tolerances(error_mm=1.0, surface_distance_mm=1.0, dice=0.9),
}
"""The two ends of TG-132's ranges, and its 1 mm for radiosurgery."""
