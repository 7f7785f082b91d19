"""The settings of training an LDDMM-GAN, and of registering with one."""

from dataclasses import dataclass
from typing import Literal

from isowarp.errors import InputError
from isowarp.settings.schema import Method, setting

MOST_SCANS = 1_000


@dataclass(frozen=True)
class RegistrationTraining(Method):
    """Train a network that predicts the velocity of a diffeomorphism, on unlabelled scans of one anatomy."""

    name = "registration"
    label = "Registration model"

    form: Literal["svf", "epdiff"] = setting(
        "svf", "What is predicted: a stationary velocity (svf), or the initial velocity of a geodesic (epdiff)."
    )
    size: Literal["small", "full"] = setting("small", "Small trains on two cores; full is for a GPU.")
    steps: int = setting(1_000, "Optimiser steps.", limits=(1, 10_000_000))
    learning_rate: float = setting(0.004, "The largest step of Adam.", limits=(1e-6, 0.1))
    similarity: Literal["correlation", "squared_difference"] = setting(
        "correlation", "What the energy compares. Either counts large differences only linearly."
    )
    kernel_mm: float = setting(
        0.0, "The length a in the operator L; 0 to follow the scans' working resolution.", limits=(0, 100)
    )
    smoothness: float = setting(0.02, "The weight of the velocity's energy.", limits=(0.001, 100))
    adversarial: float = setting(
        0.001, "The weight of the discriminator's verdict, against 1 for the energy; 0 for none.", limits=(0, 100)
    )
    seed: int = setting(0, "The same scans, settings and seed give the same model.", limits=(0, 2**31 - 1))


@dataclass(frozen=True)
class Learned(Method):
    """A trained network predicts the deformation, and LDDMM's optimiser goes on from there."""

    name = "learned"
    label = "Learned (LDDMM-GAN)"

    refine: bool = setting(True, "Refine the network's prediction with the optimiser.")

    def check_guidance(self, *, guided: bool) -> None:
        if guided and not self.refine:
            raise InputError("The network sees only the images, so structures and landmarks need its refinement.")


def check_scan_counts(training: int, validation: int) -> None:
    if training < 2 or training + validation > MOST_SCANS:
        raise InputError(f"A registration model takes at least two scans to train on, and {MOST_SCANS:,} in all.")
