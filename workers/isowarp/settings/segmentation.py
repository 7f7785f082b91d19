"""The settings of a multi-atlas segmentation. They drive the form, the API, the command and the stored record."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from isowarp.errors import InputError
from isowarp.settings.schema import Method, setting

AtlasRegistration = Literal["deformable", "bspline", "demons", "affine"]
Fusion = Literal["joint", "local", "probabilistic", "equal", "staple", "majority", "best"]
Measure = Literal["correlation", "mutual_information", "squared_difference"]
Region = Literal["structure", "margin", "boundary", "surroundings"]

FUSION_LABELS: dict[Fusion, str] = {
    "joint": "Joint label fusion",
    "local": "Locally weighted voting",
    "probabilistic": "Probabilistic weights",
    "equal": "Equal weights",
    "staple": "STAPLE",
    "majority": "Majority voting",
    "best": "Most similar atlas",
}

MOST_ATLASES = 500
"""In one library."""
MOST_STRUCTURES = 1000
"""In one atlas or one library."""
FEWEST_TO_LEARN = 3
"""Each atlas in turn is a target, and two others are needed to see which of them did better."""


def name_key(name: str) -> str:
    """What two spellings of a structure's name share.

    >>> name_key("Femur_L") == name_key("FEMUR L")
    True
    """
    return re.sub(r"[\s_]+", " ", name.casefold()).strip()


def scan_kind(modality: str, hounsfield: bool) -> str:
    """The modality, as far as the file tells it. CT and CBCT are one kind."""
    return "CT" if hounsfield else modality


def check_same_kind(kind: str, other: str, ours: str, theirs: str) -> None:
    """A research file that is not CT could be any other modality."""
    if kind != other and ((kind and other) or "CT" in (kind, other)):
        raise InputError(
            f"{ours} is {kind or 'not CT'} and {theirs} is {other or 'not CT'}; "
            "atlases must be of the image's own modality."
        )


@dataclass(frozen=True)
class MultiAtlas(Method):
    """Register each atlas to the image, affinely and then deformably, and fuse their structures."""

    name = "multi-atlas"
    label = "Multi-atlas segmentation"

    fusion: Fusion = setting("joint", "How the atlases' structures are combined.")
    registration: AtlasRegistration = setting("deformable", "What follows the affine stage.")
    measure: Measure = setting("correlation", "The similarity that ranks and weights whole atlases.")
    region: Region = setting("margin", "Where that similarity is measured, for each structure.")
    margin_mm: float = setting(5.0, "How far the margin and boundary regions reach from the contour.", limits=(1, 30))
    most_atlases: int = setting(
        24, "From a larger library, only those that match best after the affine stage are used.", limits=(1, 64)
    )
    drop_failed: bool = setting(True, "Leave out atlases that land far from the others, or barely agree with them.")

    @property
    def comparison(self) -> str:
        """Names what is measured, and where, to rank whole atlases."""
        reach = f" of {self.margin_mm:g} mm" if self.region in ("margin", "boundary") else ""
        return f"{self.measure} in the {self.region}{reach}".replace("_", " ")

    @property
    def variant(self) -> str:
        """Names the fusion, with those settings that change it."""
        return f"{self.fusion} by {self.comparison}" if self.fusion in ("probabilistic", "best") else self.fusion

    def registers_like(self, other: "MultiAtlas") -> bool:
        """Whether both fuse the same registered atlases, so that a validation of one speaks for the other."""
        shared = ("registration", "most_atlases", "drop_failed")
        return all(getattr(self, name) == getattr(other, name) for name in shared)

    def with_each_fusion(self) -> list["MultiAtlas"]:
        return [replace(self, fusion=fusion) for fusion in FUSION_LABELS]
