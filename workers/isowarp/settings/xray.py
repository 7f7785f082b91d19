"""The settings of X-ray to CT registration."""

from dataclasses import dataclass
from typing import Literal

from isowarp.settings.schema import Method, setting

MOST_VIEWS = 16
PATIENT_AXES = ("left", "posterior", "superior", "about_left", "about_posterior", "about_superior")
"""The names of a pose's six numbers: see `geometry.poses.from_six`."""


@dataclass(frozen=True)
class Locating(Method):
    """A search over many starts, point-to-plane steps on the bone's contours, then refinement on intensities."""

    name = "locate"
    label = "X-ray to CT"

    search_mm: float = setting(70.0, "How far from its start the patient may have shifted.", limits=(0, 200))
    search_degrees: float = setting(50.0, "How far from its start the patient may have turned.", limits=(0, 60))
    style: Literal["full", "bone"] = setting("full", "What is drawn of the CT: all tissue, or bone alone.")
    refine: bool = setting(True, "Finish on the images' intensities, and not on the contour points alone.")
    tolerance_mm: float = setting(2.0, "The largest uncertainty in position that passes.", limits=(0.1, 50))
    tolerance_degrees: float = setting(
        1.0, "A turn that is less certain than this is marked as weak.", limits=(0.05, 10)
    )
