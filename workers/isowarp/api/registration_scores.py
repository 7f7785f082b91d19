"""Validating a registration model on unlabelled scans, beside the default method."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Image, LinearTransform
from isowarp.io.models import Score
from isowarp.learning.gan.cohort import Loader
from isowarp.learning.gan.predictor import TrainedGenerator
from isowarp.progress import Progress
from isowarp.qa.assessment import body_mask
from isowarp.qa.study.motions import random_bspline
from isowarp.registration import anatomy
from isowarp.registration.engine import solve
from isowarp.registration.result import Solution
from isowarp.registration.transforms import resample
from isowarp.settings import Deformable
from isowarp.settings.learned import Learned

MOST_SCORED = 12
CONTROL_SHARE, MOTION_SHARE = 0.25, 0.02
"""The simulated deformation's lattice, and the spread of its points, as shares of the anatomy's size."""

_METHODS = {"network alone": Learned(refine=False), "refined": Learned(), "default": Deformable()}
Solutions = dict[str, Solution | None]


def scores_of(model: TrainedGenerator, loaders: Sequence[Loader], progress: Progress) -> list[Score]:
    """Each scan is registered to a deformed copy of itself, where the truth is known, and to the scan before it."""
    errors_mm, left, tried, previous = [], [], [], None
    chosen = loaders[:: -(-len(loaders) // MOST_SCORED) or 1]
    for number, load in enumerate(chosen):
        progress(number / len(chosen), "Validating")
        image = replace(load(), provenance=None)
        truth = _simulated(image, model, np.random.default_rng(number))
        tried.append(found := _solutions(model, deformed := resample(image, image.grid, truth), image))
        errors_mm.append({name: _error_mm(one, truth, deformed) for name, one in found.items()})
        if previous:
            tried.append(found := _solutions(model, previous, image))
            left.append({name: _difference_left(one, previous, image) for name, one in found.items()})
        previous = image
    if not tried:
        return []
    scores = [
        *_beside_default("Mean error on simulated deformations", errors_mm, "mm", decimals=2),
        *_beside_default("Difference left between two validation scans", left, "%", decimals=1),
    ]
    # The quickest is the one that compiled nothing.
    ours, theirs = (
        min((one.timings_s["total"] for row in tried if (one := row[name])), default=None)
        for name in ("network alone", "default")
    )
    if len(tried) > 1 and ours is not None:
        scores.append(Score("Time for the quickest pair, network alone", ours, theirs, "s", decimals=3))
    ours_failed = 100 * fmean(None in (row["network alone"], row["refined"]) for row in tried)
    theirs_failed = 100 * fmean(row["default"] is None for row in tried)
    flagged = 100 * float(np.mean([bool(one.unfamiliar) if (one := row["refined"]) else True for row in tried]))
    return [
        *scores,
        Score("Pairs that failed, and count as not registered", ours_failed, theirs_failed, "%", decimals=0),
        Score("Pairs that it found unlike its training data", flagged, None, "%", decimals=0),
    ]


def _beside_default(label: str, rows: Sequence[dict[str, float]], unit: str, *, decimals: int) -> list[Score]:
    means = {name: fmean(row[name] for row in rows) for name in _METHODS if rows}
    default = means.pop("default", None)
    return [Score(f"{label}, {name}", value, default, unit, decimals=decimals) for name, value in means.items()]


def _simulated(image: Image, model: TrainedGenerator, generator: np.random.Generator) -> DisplacementField:
    design, grid = model.upbringing.design, image.grid
    size_mm = design.scale_mm * float(np.prod(design.shape)) ** (1 / design.dimensions)
    along_axes = random_bspline(grid, CONTROL_SHARE * size_mm, MOTION_SHARE * size_mm, generator)
    axes = (np.array(grid.direction) * np.greater(grid.shape, 1)[:, None]).astype(np.float32)
    return DisplacementField(np.moveaxis(along_axes, 0, -1) @ axes, grid)


def _solutions(model: TrainedGenerator, fixed: Image, moving: Image) -> Solutions:
    """None where a method refused the pair or diverged."""
    found: Solutions = dict.fromkeys(_METHODS)
    for name, method in _METHODS.items():
        try:
            solution = solve(fixed, moving, method=method, model=model if isinstance(method, Learned) else None)
        except InputError:
            continue
        found[name] = solution if solution.status == "succeeded" else None
    return found


def _error_mm(solution: Solution | None, truth: DisplacementField, fixed: Image) -> float:
    miss_mm = truth.displacement_mm - (solution.field.displacement_mm if solution else 0)
    return float(np.linalg.norm(miss_mm[body_mask(fixed)], axis=-1).mean())


def _difference_left(solution: Solution | None, fixed: Image, moving: Image) -> float:
    """As a percentage of the RMS difference with the scans' centres on each other."""
    if solution is None:
        return 100.0
    shift = np.eye(4)
    shift[:3, 3] = moving.grid.centre - fixed.grid.centre
    centred, warped = (resample(moving, fixed.grid, each) for each in (LinearTransform(shift), solution.field))
    counted, ours = body_mask(fixed), anatomy.scaled(fixed, anatomy.value_range(fixed))

    def difference(image: Image) -> float:
        where = counted if image.scanned is None else counted & image.scanned
        squares = (anatomy.scaled(image, anatomy.value_range(moving)) - ours)[where] ** 2
        return float(np.sqrt(squares.sum() / max(squares.size, 1)))

    return 100 * difference(warped) / max(difference(centred), 1e-6)
