"""The training scans, brought into one space and kept only at the model's resolution."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Matrix
from isowarp.kernels.device import free_host_bytes
from isowarp.learning.gan.design import Design
from isowarp.learning.gan.familiarity import Familiar, Traits
from isowarp.learning.gan.generator import Generator
from isowarp.learning.gan.predictor import Upbringing, fitted
from isowarp.learning.gan.views import View, between_centres, own_box
from isowarp.progress import Progress
from isowarp.registration import anatomy, inputs
from isowarp.registration.alignment import find_start
from isowarp.registration.axes import Turn
from isowarp.registration.scan import Scan, prepare
from isowarp.settings.learned import RegistrationTraining

Loader = Callable[[], Image]

_MEASURED_SCANS = 9
_TRIAL_PAIRS = 32
_CENTRES_SHARE = 0.9
"""Centres do as a start if nine pairs in ten keep this share of the correlation that they reach when aligned."""


@dataclass(frozen=True, eq=False)
class Cohort:
    design: Design
    views: list[View]
    """Each on its scan's own grid."""
    placements: list[Matrix]
    """From the points of a typical scan to each one's."""
    traits: list[Traits]

    @classmethod
    def gathered(cls, loaders: Sequence[Loader], settings: RegistrationTraining, progress: Progress) -> Self:
        """Reads one scan at a time, so a large cohort need not fit in memory."""
        first, count = loaders[0](), len(loaders)

        def prepared(number: int) -> tuple[Image, Scan]:
            image = loaders[number]()
            try:
                check_alike(first, image)
                image = _along_axes_of(first.grid, image)
                return image, prepare(image, "training")
            except InputError as error:
                raise InputError(f"Training scan {number + 1}: {error}") from None

        some = np.unique(np.linspace(0, count - 1, _MEASURED_SCANS).round().astype(int)).tolist()
        boxes = [own_box(prepared(number)[1]) for number in some]
        design = Design.fitted(settings, boxes)
        _check_memory(design, count)
        extents_mm = np.array([box.extent_mm for box in boxes])
        typical = prepared(some[np.abs(extents_mm - np.median(extents_mm, 0)).sum(1).argmin()])[1]
        cohort = cls(design, [], [], [])
        for number in range(count):
            progress(number / count, "Aligning the scans")
            image, scan = prepared(number)
            cohort.views.append(View.whole(scan, design.shape, Turn()))
            cohort.placements.append(_placement(typical, scan))
            cohort.traits.append(Traits.of(image, scan, Turn()))
        return cohort

    def between(self, fixed: int, moving: int) -> Matrix:
        return self.placements[moving] @ np.linalg.inv(self.placements[fixed])

    def upbringing(self, generator: Generator) -> Upbringing:
        """Tries the trained generator on some pairs, to learn what is usual for it."""
        count, aligned, centred = len(self.views), [], []
        for first in np.unique(np.linspace(0, count - 1, _TRIAL_PAIRS).round().astype(int)).tolist():
            pair = self.views[first], self.views[second := (first + 1) % count]
            aligned.append(fitted(generator, self.design, *pair, self.between(first, second))[1])
            centred.append(fitted(generator, self.design, *pair, between_centres(*pair))[1])
        kept = [ours.agreement >= _CENTRES_SHARE * best.agreement for ours, best in zip(centred, aligned, strict=True)]
        suffice = bool(np.mean(kept) >= 0.9)
        familiar = Familiar.learned(self.traits, aligned + centred * suffice)
        return Upbringing(self.design, self.views[0].grid.direction, familiar, suffice)


def check_alike(first: Image, image: Image) -> None:
    if sorted(image.grid.shape)[1] < 8:
        raise InputError(f"It is too small to learn from: it has shape {image.grid.shape}.")
    if first.grid.is_planar != image.grid.is_planar:
        raise InputError("A model is either 2D or 3D, and the scans include both single slices and volumes.")
    if not anatomy.may_look_alike(first, image):
        raise InputError("It differs from the first training scan as CT and MR do; train one model for each.")


def _along_axes_of(grid: Grid, image: Image) -> Image:
    """Slices of different patients never share a plane, so each is laid into the first one's."""
    if grid.is_planar:
        turn = Turn.towards(grid.direction, image.grid)
        if np.take(image.grid.shape, turn.order)[grid.shape.index(1)] != 1:
            raise InputError("It lies in another plane than the first slice; train one model for each plane.")
        laid = replace(image.grid, direction=turn.back.grid(grid).direction, origin=grid.origin)
        image = replace(image, grid=laid)
    return inputs.parallel_to(image, grid)


def _check_memory(design: Design, count: int) -> None:
    needed, free = 12 * math.prod(design.shape) * count, free_host_bytes()
    if free is not None and needed > 0.8 * free:
        raise InputError(
            f"These scans need about {needed / 1e9:.1f} GB of main memory and {free / 1e9:.1f} GB is free; "
            "train on fewer, or at the small size."
        )


def _placement(typical: Scan, scan: Scan) -> Matrix:
    """Rigid, from the engine's linear stage. Where two patients match too weakly for that, from centre to centre."""
    matrix = np.eye(4)
    matrix[:3, 3] = own_box(scan).centre - own_box(typical).centre
    try:
        start = find_start(typical, scan, ("correlation",), None, matrix)
    except InputError:
        return matrix
    return matrix if start.doubt() else start.alignment.fixed_to_moving
