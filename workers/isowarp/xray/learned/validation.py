"""How a trained model does on CTs that it has not seen, beside the default patch matcher.

No real X-ray comes with its true pose, so the X-rays are from `xray.simulation`, which the training never uses.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Matrix, apply_matrix
from isowarp.settings.xray import Locating
from isowarp.xray.evaluation import random_start, reprojection_distance_mm
from isowarp.xray.location import find_pose
from isowarp.xray.matching import Matcher
from isowarp.xray.model import Model
from isowarp.xray.scenes import Scene
from isowarp.xray.solver import follow_alone
from isowarp.xray.views import View

FARTHEST_MM, SUCCESS_MM = 30.0, 5.0
"""The paper's protocol: the largest mTRE of a start, and the largest mRPD of a success."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One start in one view."""

    ct: Model
    scene: Scene
    number: int
    view: View
    """With its true polarity, which only the search could find."""
    start: Matrix
    start_mm: float

    def error_alone_mm(self, matcher: Matcher) -> float:
        """Of the matcher and the point-to-plane solver, without the search and the refinement."""
        try:
            return self.error_mm(follow_alone(self.ct, [self.view], Locating(), self.start, matcher))
        except InputError:
            return self.error_mm(self.start)

    def error_in_use_mm(self, matcher: Matcher) -> float:
        """With the search and the refinement, as `locate` runs."""
        try:
            pose = find_pose(self.ct, [self.scene.xrays[self.number]], start=self.start, matcher=matcher)
        except InputError:
            return self.error_mm(self.start)
        return self.error_mm(pose.matrix)

    def error_mm(self, pose: Matrix) -> float:
        return reprojection_distance_mm(pose, self.scene.true, self.scene.targets_mm, [self.view.camera])


def trials_of(ct: Model, scenes: Sequence[Scene], count: int, seed: int) -> list[Trial]:
    """Starts spread evenly up to `FARTHEST_MM`, and dealt to the scenes' views in turn."""
    random, views = np.random.default_rng(seed), []
    for scene in scenes:
        middle = apply_matrix(scene.true, scene.targets_mm.mean(0))
        # Counts fall with attenuation, unless they were inverted.
        polarity = int(not scene.acquisition.inverted)
        views += [(scene, number, View.either_way(xray, middle)[polarity]) for number, xray in enumerate(scene.xrays)]
    trials = []
    for index in range(count):
        (scene, number, view), start_mm = views[index % len(views)], FARTHEST_MM * (index + 1) / count
        start = random_start(scene.true, scene.targets_mm, start_mm, random)
        trials.append(Trial(ct, scene, number, view, start, start_mm))
    return trials
