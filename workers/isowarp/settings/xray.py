"""The settings of X-ray to CT registration."""

from dataclasses import dataclass
from typing import Literal

from isowarp.errors import InputError
from isowarp.settings.schema import Method, setting

MOST_VIEWS = 16
MOST_TRAINING_CTS, MOST_TRAINING_XRAYS = 100, 1_000
Bone = Literal["unknown", "bright", "dark"]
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


@dataclass(frozen=True)
class XrayTraining(Method):
    """Train the correspondence and weighting networks on pairs simulated from CTs, then adapt them to real X-rays."""

    name = "xray"
    label = "X-ray model"

    size: Literal["small", "full"] = setting("small", "Small trains on two cores; full is the paper's, for a GPU.")
    steps: int = setting(3_000, "Optimiser steps on simulated pairs alone.", limits=(0, 10_000_000))
    adaptation_steps: int = setting(600, "Further steps, if there are X-rays to adapt to.", limits=(1, 10_000_000))
    randomise: bool = setting(True, "Give each simulated X-ray a random contrast, blur, noise and occluders.")
    adapt_features: bool = setting(True, "Adapt the feature encoder, with an adversary and Barlow Twins.")
    transfer_style: bool = setting(True, "Learn the X-rays' style, and train on simulated ones drawn in it.")
    bone: Bone = setting("unknown", "How the X-rays' values show bone. If unknown, it is judged for each.")
    validation_starts: int = setting(48, "The starts that score the model, over all its CTs.", limits=(2, 2_000))
    learning_rate: float = setting(0.002, "The largest step of Adam.", limits=(1e-6, 0.1))
    seed: int = setting(0, "The same images, settings and seed give the same model.", limits=(0, 2**31 - 1))

    def check_data(self, cts: int, validation_cts: int, xrays: int, *, has_base: bool = False) -> None:
        """Whether so many images and these settings make a training."""
        if not cts:
            raise InputError("Training needs at least one CT.")
        if cts + validation_cts > MOST_TRAINING_CTS or xrays > MOST_TRAINING_XRAYS:
            raise InputError(f"A training takes up to {MOST_TRAINING_CTS} CTs and {MOST_TRAINING_XRAYS:,} X-rays.")
        if not self.steps and not (has_base and xrays):
            raise InputError("With no steps on simulated pairs, there must be a base model and X-rays to adapt it to.")
        if xrays and not (self.adapt_features or self.transfer_style):
            raise InputError("X-rays were given, but both adaptations are off, so nothing would use them.")
