"""What a segmentation gives."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from isowarp import __version__
from isowarp.formats import Format
from isowarp.geometry import Image
from isowarp.segmentation.labelling import Region
from isowarp.segmentation.registering import NOT_PRESELECTED
from isowarp.settings.segmentation import MultiAtlas
from isowarp.settings.validation import FEWEST_FOR_A_BOUND, Expectation

GOOD_DICE = 0.8
"""The tolerance of AAPM TG-132."""
POOR_DICE = 0.5
OWN_ATLAS = "It is of the same patient, or the same scan."
MOSTLY_FAILED = "Most atlases could not be registered; check that the image shows their anatomy, in their contrast."


@dataclass(frozen=True, eq=False)
class Finding:
    """One structure of the library."""

    name: str
    label: int
    region: Region | None = field(default=None, repr=False)
    """None if the structure is absent."""
    note: str = ""
    volume_cc: float | None = None
    agreement: float | None = None
    """The atlases' mean Dice with their own majority."""
    expected: Expectation | None = None
    uncertainty_mm: float | None = None
    """The mean along the contour."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """By atlas."""

    @property
    def absent(self) -> bool:
        return self.region is None

    def record(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "region"}
        return plain | {"absent": self.absent, "expected": self.expected and asdict(self.expected)}


@dataclass(frozen=True, eq=False)
class Outcome:
    """A segmentation, with what is needed to judge and repeat it."""

    image: Image
    settings: MultiAtlas
    labels: Image
    uncertainty: Image
    """In mm: on a contour, the spread of the atlases' distance maps. It fades where no contour could lie."""
    structures: Sequence[Finding]
    atlases: Sequence[str]
    """Those that were fused, best first."""
    left_out: Mapping[str, str]
    """Why each of the others was not."""
    registered: int
    """How many atlases were registered now, and not earlier or by another worker."""
    timings_s: Mapping[str, float]
    device: str

    @property
    def verdict(self) -> Literal["pass", "review", "fail"]:
        """A proposal for the reviewer. Only a validated library can pass."""
        expected = [finding.expected.dice for finding in self.structures if finding.expected]
        if all(finding.absent for finding in self.structures) or self._failed > len(self.atlases):
            return "fail"
        if expected and np.median(expected) < POOR_DICE:
            return "fail"
        return "review" if self.reasons else "pass"

    @property
    def reasons(self) -> list[str]:
        expected = {finding.name: finding.expected for finding in self.structures if finding.expected}
        groups = {
            "The atlases disagree so much that these may be wholly wrong": [
                name for name, one in expected.items() if one.dice < POOR_DICE
            ],
            f"Dice may be under {GOOD_DICE}": [
                name
                for name, one in expected.items()
                if one.dice >= POOR_DICE and (one.dice if one.low_dice is None else one.low_dice) < GOOD_DICE
            ],
            f"No validation of {FEWEST_FOR_A_BOUND} or more cases, with these settings, backs the expected quality": [
                name for name, one in expected.items() if one.low_dice is None
            ],
            "Absent": [finding.name for finding in self.structures if finding.absent],
            "Incomplete or thinly supported": [f.name for f in self.structures if f.note and not f.absent],
        }
        reasons = [f"{words}: {_listed(names)}." for words, names in groups.items() if names]
        return [MOSTLY_FAILED, *reasons] if self._failed > len(self.atlases) else reasons

    @property
    def _failed(self) -> int:
        return sum(why not in (OWN_ATLAS, NOT_PRESELECTED) for why in self.left_out.values())

    def record(self) -> dict[str, Any]:
        """Everything but the arrays, ready for JSON."""
        return {
            "format": Format.SEGMENTATION.version,
            "verdict": self.verdict,
            "reasons": self.reasons,
            "settings": self.settings.record(),
            "structures": [finding.record() for finding in self.structures],
            "atlases": list(self.atlases),
            "left_out": dict(self.left_out),
            "registered": self.registered,
            "timings_s": dict(self.timings_s),
            "device": self.device,
            "version": __version__,
        }


def _listed(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
