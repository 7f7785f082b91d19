"""The commissioning trials: what is done to the phantom, and what the system must then show."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from isowarp import phantoms
from isowarp.geometry import Grid, Mask, Transform, Voxels
from isowarp.measurement import Measurement
from isowarp.phantoms import Breathing, Push, SetupError
from isowarp.phantoms.positions import ORIENTATIONS, in_position
from isowarp.phantoms.scans import Modality
from isowarp.qa.assessment import body_mask
from isowarp.qa.quality import Quality
from isowarp.qa.verdict import Verdict
from isowarp.registration.transforms import field_on
from isowarp.settings import Deformable, Method, Rigid

_SHIFT = SetupError((10, -5, 15), (0, 0, 0))
_TURN = SetupError((5, -15, 10), (-5, 8, 10))


@dataclass(frozen=True)
class Trial:
    name: str
    description: str
    setup: SetupError
    deformation: Breathing | Push | None = None
    position: str = "HFS"
    modality: Modality = "CT"
    method: Method = field(default_factory=Rigid)
    verdicts: tuple[Verdict, ...] = ()
    """Those that quality assurance may propose. Without any, it is not run."""
    least_covered_percent: float | None = 85

    @property
    def is_wrong_on_purpose(self) -> bool:
        return bool(self.deformation) and isinstance(self.method, Rigid)

    def simulate(self, grid: Grid) -> phantoms.Pair:
        turned = in_position(grid, self.position)
        return phantoms.make_pair(self.deformation, self.setup, grid, moving_grid=turned, moving_modality=self.modality)


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    measurements: tuple[Measurement, ...] = ()
    verdict: Verdict | None = None
    problem: str = ""
    """Why the trial could not be finished."""

    @property
    def passed(self) -> bool:
        as_allowed = self.verdict in self.trial.verdicts if self.trial.verdicts else True
        return not self.problem and as_allowed and all(item.within_limit is not False for item in self.measurements)


TRIALS = (
    Trial("shift", "A shift of 10, -5 and 15 mm", _SHIFT, verdicts=("pass",)),
    Trial("rotation", "A shift, and turns of -5°, 8° and 10°", _TURN),
    Trial("ct-mr", "The same, from CT to MR", _TURN, modality="MR", verdicts=("review",)),
    *(
        Trial(position.lower(), f"The shift, with the moving patient {position}", _SHIFT, position=position)
        for position in ORIENTATIONS
        if position != "HFS"
    ),
    Trial(
        "breathing", "18 mm of breathing", SetupError(), Breathing(), method=Deformable(), verdicts=("pass", "review")
    ),
    Trial(
        "tumour", "A tumour that moved 15 mm", SetupError(), Push(), method=Deformable(), verdicts=("pass", "review")
    ),
    Trial("missed-tumour", "That tumour, registered only rigidly", SetupError(), Push(), verdicts=("review", "fail")),
    Trial(
        "missed-breath",
        "40 mm of breathing, registered only rigidly",
        SetupError(),
        Breathing(40),
        verdicts=("fail",),
        # This is beyond the reach of the second opinions' search, so their bound is reported and not relied on.
        least_covered_percent=None,
    ),
)


def score(trial: Trial, pair: phantoms.Pair, found: Transform, quality: Quality | None) -> Iterator[Measurement]:
    """Figures with their limits, over the body that both scans show."""
    grid, truth_mm = pair.fixed.grid, pair.fixed_to_moving.displacement_mm
    shown = body_mask(pair.fixed) & pair.moving.grid.contains(grid.points() + truth_mm)
    misses_mm = field_on(found, grid).displacement_mm - truth_mm
    errors_mm, voxel_mm = np.linalg.norm(misses_mm, axis=-1), max(grid.spacing)
    if trial.deformation is None:
        in_voxels = float((np.abs(misses_mm[shown]) / grid.spacing[::-1]).max())
        yield Measurement("error_max", "Largest error", "measured", float(errors_mm[shown].max()), "mm")
        yield Measurement("axis_max", "Largest error along an axis", "measured", in_voxels, "voxels", limit=0.5)
    else:
        for name, label, value_mm, limit_mm in (
            ("error_mean", "Mean error", errors_mm[shown].mean(), voxel_mm),
            ("error_95", "95th percentile of the error", np.quantile(errors_mm[shown], 0.95), 2 * voxel_mm),
        ):
            limit = None if trial.is_wrong_on_purpose else limit_mm
            yield Measurement(name, label, "measured", float(value_mm), "mm", limit=limit)
    if quality:
        yield from _score_quality(trial, quality, errors_mm, shown)


def _score_quality(trial: Trial, quality: Quality, errors_mm: Voxels, shown: Mask) -> Iterator[Measurement]:
    verified = shown & np.isfinite(quality.bound.voxels)
    covered = 100 * np.count_nonzero((errors_mm <= quality.bound.voxels) & verified) / max(int(verified.sum()), 1)
    yield Measurement("estimate", "Estimated error", "measured" if verified.any() else "failed", quality.error_mm, "mm")
    yield Measurement(
        "covered", "Within the 90% bound", "measured", covered, "%", limit=trial.least_covered_percent, limit_is="least"
    )
    if trial.is_wrong_on_purpose and isinstance(push := trial.deformation, Push):
        centre_mm = np.add(push.centre_mm, push.shift_mm)
        away_mm = next((float(np.linalg.norm(place.position_mm - centre_mm)) for place in quality.worst_places), None)
        state: Literal["measured", "failed"] = "failed" if away_mm is None else "measured"
        yield Measurement("first_place", "First place, from the tumour", state, away_mm, "mm", limit=push.radius_mm / 2)
