"""A trained generator, as the engine uses it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Matrix
from isowarp.kernels.device import compiled
from isowarp.kernels.layers import Layer
from isowarp.learning.gan.design import Design
from isowarp.learning.gan.familiarity import Familiar, Fit, Traits
from isowarp.learning.gan.generator import Generator, Guess, predict
from isowarp.learning.gan.views import View, between_centres, levels_of
from isowarp.registration.axes import Turn
from isowarp.registration.equations import Field, agreement, warp
from isowarp.registration.methods import lddmm
from isowarp.registration.prediction import Prediction
from isowarp.registration.problem import MARGIN_MM, Problem
from isowarp.registration.pyramid import Level, pair_boxes
from isowarp.registration.scan import Scan
from isowarp.settings import GeodesicShooting, StationaryLddmm
from isowarp.settings.named import Diffeomorphic

REFINING_STEPS = 4


@dataclass(frozen=True)
class Upbringing:
    """What a model took from its training scans, beside the weights."""

    design: Design
    direction: tuple[tuple[float, float, float], tuple[float, float, float], tuple[float, float, float]]
    """The axes along which it sees every scan, however a file orders them."""
    familiar: Familiar
    centres_suffice: bool
    """Whether it matched its training scans as well from their centres as after the linear stage."""


@dataclass(frozen=True, eq=False)
class TrainedGenerator:
    generator: Generator = field(repr=False)
    upbringing: Upbringing = field(repr=False)

    @property
    def dimensions(self) -> int:
        return self.upbringing.design.dimensions

    def record(self) -> dict[str, Any]:
        design = self.upbringing.design
        return {"form": design.settings.form, "size": design.settings.size, "resolution_mm": design.scale_mm}

    def unlike(self, image: Image, scan: Scan, role: str) -> tuple[str, ...]:
        return tuple(self.upbringing.familiar.about_scan(Traits.of(image, scan, self._turn(scan.grid)), role))

    def predict_from_centres(self, fixed: Scan, moving: Scan) -> Prediction | None:
        if not self.upbringing.centres_suffice:
            return None
        shape = self.upbringing.design.shape
        ours, theirs = (View.whole(scan, shape, self._turn(scan.grid)) for scan in (fixed, moving))
        prediction = self._predicted(ours, theirs, between_centres(ours, theirs), self._turn(fixed.grid))
        return None if prediction.unfamiliar else prediction

    def predict(self, fixed: Scan, moving: Scan, fixed_to_moving: Matrix, region: Scan) -> Prediction:
        # The network sees the whole anatomy at the scale that it knows, however small the region.
        boxes, turn = pair_boxes(fixed, moving, fixed_to_moving, MARGIN_MM), self._turn(fixed.grid)
        shape = self.upbringing.design.shape
        ours, theirs = (View.of(scan, box, shape, turn) for scan, box in zip((region, moving), boxes, strict=True))
        return self._predicted(ours, theirs, fixed_to_moving, turn)

    def refine(self, problem: Problem, prediction: Prediction) -> Layer:
        return lddmm.deform(problem, self.optimiser(problem.fixed.grid.spacing), start=prediction.velocity)

    def optimiser(self, spacing_mm: Sequence[float]) -> Diffeomorphic:
        """The method with the model's own energy, from the model's resolution down to the method's usual one."""
        design = self.upbringing.design
        finest_mm = _within("finest_mm", min(max(Diffeomorphic.finest_mm, min(spacing_mm)), design.scale_mm))
        halvings = int(_within("levels", 1 + round(math.log2(design.scale_mm / finest_mm)))) - 1
        return (StationaryLddmm if design.stationary else GeodesicShooting)(
            finest_mm=finest_mm,
            levels=1 + halvings,
            iterations=REFINING_STEPS,
            similarity=design.settings.similarity,
            kernel_mm=_within("kernel_mm", design.kernel_mm / 2**halvings),
            smoothness=design.settings.smoothness,
        )

    def _turn(self, grid: Grid) -> Turn:
        turn = Turn.towards(self.upbringing.direction, grid)
        if (np.equal(np.take(grid.shape, turn.order), 1) != np.equal(self.upbringing.design.shape, 1)).any():
            raise InputError("The model was trained on slices in another plane than these.")
        return turn

    def _predicted(self, fixed: View, moving: View, fixed_to_moving: Matrix, turn: Turn) -> Prediction:
        guess, fit = fitted(self.generator, self.upbringing.design, fixed, moving, fixed_to_moving)
        nodes = turn.back.grid(fixed.grid.resized(guess.field.shape[1:]))
        velocity, flowed = (Layer(turn.back.vectors(np.asarray(each)), nodes) for each in (guess.velocity, guess.field))
        unfamiliar = tuple(self.upbringing.familiar.about_fit(fit))
        return Prediction(fixed_to_moving, velocity, flowed, fit.agreement, unfamiliar)


def fitted(
    generator: Generator, design: Design, fixed: View, moving: View, fixed_to_moving: Matrix
) -> tuple[Guess, Fit]:
    levels = levels_of(design, fixed, moving, fixed_to_moving)
    guess = predict(generator, design, levels)
    return guess, Fit(*np.asarray(_fit(levels[-1], guess.field)).tolist())


@compiled
def _fit(level: Level, field: Field) -> Array:
    return jnp.stack([agreement(level, *warp(level, field)), jnp.sqrt((field**2).sum(0).mean())])


def _within(name: str, value: float) -> float:
    """The nearest value that the optimiser's setting allows."""
    low, high = next(option.limits for option in Diffeomorphic.options() if option.name == name and option.limits)
    return float(min(max(value, low), high))
