"""Scoring poses against known ones, after van de Kraats et al. and Jaganathan et al. Free of JAX."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from isowarp.geometry import Matrix, Points, apply_matrix
from isowarp.geometry.poses import from_twist, separation_mm
from isowarp.geometry.projection import Camera, unit

BIN_MM = 5.0
CAPTURED = 0.95


def target_error_mm(found: Matrix, true: Matrix, targets_mm: Points) -> float:
    """mTRE: the mean distance in three dimensions."""
    return separation_mm(found, true, targets_mm)


def reprojection_distance_mm(found: Matrix, true: Matrix, targets_mm: Points, cameras: Sequence[Camera]) -> float:
    """mRPD: the mean distance of each true point from the ray through its found place. It is blind to depth."""
    ours, truth = apply_matrix(found, targets_mm), apply_matrix(true, targets_mm)
    missed = [np.cross(unit(ours - camera.source_mm), truth - camera.source_mm) for camera in cameras]
    return float(np.linalg.norm(missed, axis=-1).mean())


def random_start(true: Matrix, targets_mm: Points, error_mm: float, random: np.random.Generator) -> Matrix:
    """A pose with this mTRE. Shifts and turns are drawn evenly from ±30 mm and ±15° on each axis, then scaled."""
    twist = random.uniform(-1, 1, 6) * np.repeat([np.radians(15), 30], 3)
    pivot = apply_matrix(true, targets_mm.mean(0))
    for _ in range(4):
        twist *= error_mm / max(target_error_mm(from_twist(twist, pivot) @ true, true, targets_mm), 1e-12)
    return from_twist(twist, pivot) @ true


@dataclass(frozen=True)
class Summary:
    success_rate: float
    mean_mm: float | None
    """Over the successes, as is `deviation_mm`; None when there are none."""
    deviation_mm: float | None
    capture_range_mm: float
    """The start error up to which 95% succeed in every bin of 5 mm. An empty bin ends it."""


def summarise(start_errors_mm: ArrayLike, errors_mm: ArrayLike, limit_mm: float) -> Summary:
    starts, errors = np.asarray(start_errors_mm, float), np.asarray(errors_mm, float)
    succeeded = errors <= limit_mm
    bins = np.maximum(np.ceil(starts / BIN_MM - 1e-6) - 1, 0)
    captured = 0
    while (bins == captured).any() and succeeded[bins == captured].mean() >= CAPTURED:
        captured += 1
    good = errors[succeeded]
    mean, deviation = (float(good.mean()), float(good.std())) if len(good) else (None, None)
    return Summary(float(succeeded.mean()), mean, deviation, captured * BIN_MM)


def cumulative(errors_mm: ArrayLike) -> tuple[Points, Points]:
    """The errors in order, and the share that is at most each."""
    found = stats.ecdf(np.asarray(errors_mm, float)).cdf
    return np.asarray(found.quantiles), np.asarray(found.probabilities)


def density(errors_mm: ArrayLike) -> tuple[Points, Points]:
    """Errors, and their density per decade: successes and failures lie decades apart."""
    decades = np.log10(np.maximum(np.asarray(errors_mm, float), 1e-4))
    if np.ptp(decades) < 1e-6:
        decades = decades[0] + np.array([-0.01, 0.01])
    places = np.linspace(decades.min() - 1, decades.max() + 1, 400)
    return np.asarray(10**places), np.asarray(stats.gaussian_kde(decades)(places))


def distributions(errors_mm: Mapping[str, ArrayLike]) -> dict[str, dict[str, list[list[float]]]]:
    """Each method's "cumulative" and "density" curves as [errors, values], ready for JSON and for a plot."""
    return {
        method: {curve.__name__: np.round(curve(errors), 5).tolist() for curve in (cumulative, density)}
        for method, errors in errors_mm.items()
    }


@dataclass(frozen=True)
class PairedTest:
    mean_difference_mm: float
    """First minus second."""
    t_test_p: float
    wilcoxon_p: float
    """A few gross failures sway the t-test and not this."""


def paired_test(first_mm: ArrayLike, second_mm: ArrayLike) -> PairedTest:
    """Whether two methods' errors differ, on the same starts."""
    differences = np.asarray(first_mm, float) - np.asarray(second_mm, float)
    if not differences.any():
        return PairedTest(0.0, 1.0, 1.0)
    t_test, ranks = stats.ttest_1samp(differences, 0), stats.wilcoxon(differences)
    return PairedTest(float(differences.mean()), float(t_test.pvalue), float(ranks.pvalue))
