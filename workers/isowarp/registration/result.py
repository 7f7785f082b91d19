"""What a registration gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from isowarp import __version__
from isowarp.formats import Format
from isowarp.geometry import DisplacementField, Image, LinearTransform, Transform
from isowarp.registration.report import Choice
from isowarp.registration.transforms import resample
from isowarp.settings import Method


@dataclass(frozen=True, eq=False)
class Solution:
    """A registration, with what is needed to repeat it."""

    fixed: Image
    moving: Image
    method: Method
    status: Literal["succeeded", "diverged"]
    reason: str
    """Why it diverged; empty if it did not."""
    linear: LinearTransform
    field: DisplacementField
    """The whole transform on the fixed grid, linear stage included."""
    is_linear: bool
    choices: dict[str, Choice]
    timings_s: dict[str, float]
    device: str
    model: dict[str, Any] | None = None
    """The trained model that predicted it, if one did."""
    unfamiliar: tuple[str, ...] = ()
    """One sentence for each way in which the images are unlike that model's training data."""

    @property
    def transform(self) -> Transform:
        """The simplest exact form of the result: the matrix for rigid and affine methods, else the field."""
        return self.linear if self.is_linear else self.field

    @cached_property
    def warped(self) -> Image:
        """The moving image on the fixed grid."""
        return resample(self.moving, self.fixed.grid, self.transform)

    def record(self) -> dict[str, Any]:
        """Everything but the arrays, ready for JSON."""
        return {
            "format": Format.REGISTRATION.version,
            "status": self.status,
            "reason": self.reason,
            "method": self.method.record(),
            "choices": self.choices,
            "linear_fixed_to_moving": self.linear.fixed_to_moving.tolist(),
            "timings_s": self.timings_s,
            "device": self.device,
            "version": __version__,
            **({"model": self.model, "unfamiliar": list(self.unfamiliar)} if self.model else {}),
        }
