"""The paper's third experiment: a line from each criterion's map to the map of true error, scored by gamma."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression

from isowarp.geometry import Grid, Image
from isowarp.qa.consistency import inverse_consistency_map
from isowarp.qa.gamma import gamma
from isowarp.qa.jacobian import jacobian_and_curl
from isowarp.qa.ssim import ssim_map
from isowarp.qa.study.registrations import Registered, register_frames
from isowarp.qa.study.statistics import folds
from isowarp.qa.study.subjects import Subject
from isowarp.settings.study import MAP_LABELS, GammaRow, GammaTable

TOLERANCES = ((5, 1), (5, 2), (10, 1), (10, 2), (10, 3), (20, 2))
"""In percent of the largest true error, and in mm."""
SAMPLED_VOXELS = 1000
"""Of each case. The search for each of them still sees the whole predicted map."""
FINEST_MM = 1.0


@dataclass(frozen=True, eq=False)
class MappedCase:
    patient: int
    grid: Grid
    maps: dict[str, NDArray[np.float16]]
    """The criteria's, and the true "error". Half precision lets a whole study's stay in memory."""
    sampled: tuple[NDArray[np.intp], ...]

    def values(self, name: str) -> NDArray[np.float64]:
        return self.maps[name][self.sampled].astype(np.float64)


def mapped(subject: Subject, result: Registered, random: np.random.Generator) -> MappedCase:
    """The maps in the paper's cube. Inverse consistency takes one more registration, with the images exchanged."""
    field = result.nodes.on(subject.grid).values
    forward = subject.displacement(field)
    backward = subject.displacement(register_frames(result.moving, result.fixed, result.method).on(subject.grid).values)
    jacobian, curl = jacobian_and_curl(forward)
    inconsistency_mm = inverse_consistency_map(forward, backward)
    maps = {
        "error": np.linalg.norm(field - result.truth, axis=0),
        "ssim": ssim_map(result.fixed.values, subject.deformed(field, result.moving.values)[0], 1),
        # A voxel that is carried out of the image has no way back, and counts as the worst that has one.
        "inverse_consistency": np.nan_to_num(inconsistency_mm, nan=float(np.nanmax(inconsistency_mm))),
        "jacobian": np.abs(1 - jacobian),
        "curl": curl,
        "constant": np.zeros_like(curl),
    }
    cube = subject.grid.cropped(subject.cube)
    strides = np.maximum(np.round(FINEST_MM / np.array(cube.spacing)), 1).astype(int)
    every = tuple(slice(None, None, stride) for stride in strides)
    kept = {name: values[subject.cube][every].astype(np.float16) for name, values in maps.items()}
    grid = replace(cube, shape=kept["error"].shape, spacing=tuple(strides * cube.spacing))
    chosen = random.choice(grid.size, min(SAMPLED_VOXELS, grid.size), replace=False)
    return MappedCase(result.case.patient, grid, kept, np.unravel_index(chosen, grid.shape))


def gamma_table(condition: str, cases: Sequence[MappedCase], advance: Callable[[], None]) -> GammaTable:
    """Means over the cases, each predicted by a line that was fitted to other patients."""
    found: dict[tuple[str, int, int], list[tuple[float, float]]] = {}
    splits = folds(np.array([case.patient for case in cases]))
    for name, (train, test) in product(MAP_LABELS, splits):
        advance()
        x, y = (np.concatenate([cases[i].values(key) for i in train]) for key in (name, "error"))
        line = LinearRegression().fit(x[:, None], y)
        for case in (cases[i] for i in test):
            truth, sample = (
                Image(case.maps["error"].astype(np.float32), case.grid),
                np.zeros(case.grid.shape, np.float32),
            )
            predicted = Image(line.intercept_ + line.coef_[0] * case.maps[name].astype(np.float32), case.grid)
            sample[case.sampled] = 1
            for percent, mm in TOLERANCES:
                scored = gamma(
                    truth, predicted, Image(sample, case.grid), percent=percent, distance_mm=mm, cutoff_percent=0
                )
                found.setdefault((name, percent, mm), []).append((scored.pass_percent, scored.mean))
    rows = [
        GammaRow(criterion=name, percent=percent, distance_mm=mm, pass_percent=passed, mean=mean)
        for (name, percent, mm), figures in found.items()
        for passed, mean in [np.mean(figures, 0).round(3).tolist()]
    ]
    return GammaTable(condition=condition, cases=len(cases), rows=rows)
