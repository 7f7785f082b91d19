"""The settings of motion tracking, and of training its learned encoder."""

from dataclasses import dataclass
from typing import Literal

from isowarp.settings.schema import Method, setting

MOST_STRUCTURES = 64
MOST_PHASES = 40


@dataclass(frozen=True)
class Tracking(Method):
    """Follow a cine or a marker trace, and forecast it."""

    name = "tracking"
    label = "Tracking"

    horizon_ms: float = setting(500.0, "How far ahead to forecast.", limits=(1, 5_000))
    startup_s: float = setting(30.0, "How long to watch a new patient before the first forecast.", limits=(2, 120))
    components: int = setting(6, "The modes of motion that the default encoder keeps.", limits=(1, 16))
    online: bool = setting(True, "Keep learning the patient's rhythm after the start-up.")
    update_ms: float = setting(300.0, "The time between online updates; 0 for every frame.", limits=(0, 60_000))

    @property
    def horizon_s(self) -> float:
        return self.horizon_ms / 1000


@dataclass(frozen=True)
class MotionTraining(Method):
    """Train the variational encoder, the decoder and their state-space prior together, on unlabelled cines."""

    name = "motion"
    label = "Motion model"

    size: Literal["small", "full"] = setting("small", "Small trains on two cores; full is the paper's, for a GPU.")
    steps: int = setting(4_000, "Optimiser steps.", limits=(1, 10_000_000))
    learning_rate: float = setting(0.002, "The largest step of Adam.", limits=(1e-6, 0.1))
    seed: int = setting(0, "The same cines, settings and seed give the same model.", limits=(0, 2**31 - 1))
