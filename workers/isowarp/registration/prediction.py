"""What the engine asks of a trained model. The networks themselves are in `isowarp.learning`."""

from dataclasses import dataclass
from typing import Any, Protocol

from isowarp.errors import InputError
from isowarp.geometry import Image, Matrix
from isowarp.kernels.layers import Layer
from isowarp.registration import anatomy
from isowarp.registration.problem import Problem
from isowarp.registration.scan import Scan
from isowarp.settings.learned import Learned


@dataclass(frozen=True, eq=False)
class Prediction:
    fixed_to_moving: Matrix
    """The linear stage that it follows."""
    velocity: Layer
    field: Layer
    agreement: float
    """How well the images correlate under it."""
    unfamiliar: tuple[str, ...]
    """One sentence for each way in which the pair is unlike the training data."""


class Predictor(Protocol):
    @property
    def dimensions(self) -> int: ...

    def record(self) -> dict[str, Any]:
        """What names the model in a result."""

    def unlike(self, image: Image, scan: Scan, role: str) -> tuple[str, ...]:
        """One sentence for each way in which this scan is unlike the training data."""

    def predict_from_centres(self, fixed: Scan, moving: Scan) -> Prediction | None:
        """A prediction that needs no linear stage, if the model has shown that it needs none and this one fits."""

    def predict(self, fixed: Scan, moving: Scan, fixed_to_moving: Matrix, region: Scan) -> Prediction:
        """Only `region`, which is the fixed scan with a focus of its own, is compared."""

    def refine(self, problem: Problem, prediction: Prediction) -> Layer:
        """The field that the optimiser reaches from there."""


def check_model(model: Predictor, method: Learned, fixed: Image, moving: Image, *, guided: bool) -> None:
    if (dimensions := 3 - fixed.grid.is_planar) != model.dimensions:
        raise InputError(f"The model was trained on {model.dimensions}D images, and these are {dimensions}D.")
    if not anatomy.may_look_alike(fixed, moving):
        raise InputError("A model needs images of the same contrast, and these differ as CT and MR do; use none.")
    method.check_guidance(guided=guided)
