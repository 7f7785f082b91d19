"""From a prepared CT and its X-rays to a pose: search, point-to-plane steps, then refinement."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Matrix, Points, apply_matrix
from isowarp.geometry.projection import Radiograph
from isowarp.kernels.device import cores_for_jax
from isowarp.registration.report import Report
from isowarp.settings.xray import MOST_VIEWS, Locating
from isowarp.xray.evaluation import reprojection_distance_mm
from isowarp.xray.matching import Correspondences, Matcher, follow_contours, match_patches
from isowarp.xray.model import SIDES, Level, Model
from isowarp.xray.refinement import Fit, refine
from isowarp.xray.search import widening_search
from isowarp.xray.views import View, Window

_FINALISTS, _HOPELESS = 3, 0.25
"""So many poses are refined, unless they have less than this share of the best one's evidence."""
_CONVINCING, _OUTCLASSED = 0.55, 0.6
"""The search stops widening once every view agrees this well, and no rival has more than this share of the evidence."""
_PLAUSIBLE = 0.3
_TARGETS = 500
_MARGIN_MM = 10.0
_PASSES = 10


@dataclass(frozen=True, eq=False)
class Solution:
    fit: Fit
    views: list[View]
    targets_mm: Points
    """Points on the CT's bones that the X-rays show."""
    pixel_mm: float
    rival: float
    """The evidence for the best other pose, as a share of that for this one."""

    @property
    def ct_to_xray(self) -> Matrix:
        return self.fit.pose


def solve(
    model: Model,
    xrays: Sequence[Radiograph],
    settings: Locating,
    start: Matrix,
    matcher: Matcher,
    report: Report | None = None,
) -> Solution:
    """Find the motion that takes the CT to where the X-rays show it, near `start`."""
    if not 1 <= len(xrays) <= MOST_VIEWS:
        raise InputError(f"Give between 1 and {MOST_VIEWS} X-rays.")
    report = report or Report()
    coarse, _, fine = model.levels
    with cores_for_jax():
        report.advance(0.1, "Reading the X-rays")
        with report.timing("xrays"):
            readings = [View.either_way(xray, apply_matrix(start, coarse.grid.centre)) for xray in xrays]
            views = [plain for plain, _ in readings]
            boxes = _boxes(model, views, start, settings.search_mm + _MARGIN_MM)
            targets = _targets(model, views, start)
        report.advance(0.2, "Searching, and matching the bone's contours")
        with report.timing("search"):
            best, rival, views = _search(model, readings, boxes, start, targets, settings, matcher, report)
        report.advance(0.85, "Refining")
        with report.timing("refinement"):
            targets = _targets(model, views, best.pose)
            boxes = _boxes(model, views, best.pose, _MARGIN_MM, boxes)
            windows = _windows(fine, SIDES[2], views, boxes, apply_matrix(best.pose, targets.mean(0)))
            (fit,) = refine(model, fine, windows, [best.pose], targets, steps=6 * settings.refine)
    return Solution(fit, views, targets, windows[0].pixel_mm, rival)


def follow_alone(model: Model, views: Sequence[View], settings: Locating, start: Matrix, matcher: Matcher) -> Matrix:
    """Render, match and solve ten times over, with neither search nor refinement."""
    level, boxes = model.level_for(matcher.side), _boxes(model, views, start, settings.search_mm + _MARGIN_MM)
    windows = _windows(level, matcher.side, views, boxes, apply_matrix(start, _targets(model, views, start).mean(0)))
    pose = start
    for _ in range(_PASSES):
        (pose,) = follow_contours(level, model.surface, windows, matcher.correspondences, [pose], 1)
    return pose


def _search(
    model: Model,
    readings: Sequence[tuple[View, View]],
    boxes: Sequence[Points],
    start: Matrix,
    targets_mm: Points,
    settings: Locating,
    matcher: Matcher,
    report: Report,
) -> tuple[Fit, float, list[View]]:
    """The best pose, `Solution.rival`, and the views with their polarities."""
    placed, kept, fraction = apply_matrix(start, targets_mm), list[Matrix](), 0.2
    # A model only adds a pose to the contest. If it moved the search's starts too, a poor one could hide a rival.
    correspondences = match_patches if matcher.model else matcher.correspondences
    # The skin's long outline captures well, but can drown faint bone. If it leads nowhere, bone alone gets a turn.
    for level in (model.levels[0], model.coarse_bone):
        for starts in widening_search(level, readings, boxes, start, placed, settings):
            if matcher.model and not kept:
                kept = [follow_alone(model, starts.views, settings, start, matcher)]
            windows = _windows(model.levels[1], SIDES[1], starts.views, boxes, placed.mean(0))
            best, rival = _contest(model, windows, starts.poses + kept, targets_mm, settings, correspondences)
            kept = [best.pose]
            report.choose("starts", starts.tried)
            if best.agreements.min() >= _CONVINCING and rival <= _OUTCLASSED:
                break
            report.advance(fraction := fraction + 0.1, "Searching further")
        if best.agreements.min() >= _PLAUSIBLE or model.style == "bone":
            break
    return best, rival, starts.views


def _contest(
    model: Model,
    windows: Sequence[Window],
    poses: Sequence[Matrix],
    targets_mm: Points,
    settings: Locating,
    correspondences: Correspondences,
) -> tuple[Fit, float]:
    """Improve all poses a little and the best few fully. Gives the winner, and `Solution.rival`."""
    level, cameras = model.levels[1], [window.camera for window in windows]
    follow = partial(follow_contours, level, model.surface, windows, correspondences)

    def ranked(fits: Sequence[Fit], apart_pixels: float) -> list[Fit]:
        """The best first, without those that have run into a better one."""
        kept: list[Fit] = []
        for fit in sorted(fits, key=lambda fit: -fit.evidence):
            gaps_mm = (reprojection_distance_mm(fit.pose, other.pose, targets_mm[:64], cameras) for other in kept)
            if all(gap > apart_pixels * windows[0].pixel_mm for gap in gaps_mm):
                kept.append(fit)
        return kept

    poses = follow(poses, 3)
    fits = ranked(refine(model, level, windows, poses, targets_mm, steps=0), 1.5)
    poses = [fit.pose for fit in fits[:_FINALISTS] if fit.evidence >= _HOPELESS * fits[0].evidence]
    if not settings.refine:
        poses = follow(poses, 7)
    finalists = refine(model, level, windows, poses, targets_mm, steps=5 * settings.refine)
    best, *others = ranked(finalists + fits[len(finalists) :], 3)
    return best, max((other.evidence for other in others), default=0) / max(best.evidence, 1e-9)


def _boxes(
    model: Model, views: Sequence[View], pose: Matrix, margin_mm: float, otherwise: Sequence[Points] = ()
) -> list[Points]:
    """The part of each view in which the CT's bones may lie."""
    points, boxes = apply_matrix(pose, model.surface.points_mm[: 4 * _TARGETS]), []
    for index, view in enumerate(views):
        if (box := view.box_around(points, margin_mm)) is None and not otherwise:
            raise InputError(f"The CT lies outside X-ray {index + 1}: check its geometry, the isocentre and the start.")
        boxes.append(otherwise[index] if box is None else box)
    return boxes


def _targets(model: Model, views: Sequence[View], pose: Matrix) -> Points:
    """The bone that all views show; failing that, the bone that most of them do."""
    points = model.surface.points_mm[: 8 * _TARGETS]
    shown = np.sum([view.shows(apply_matrix(pose, points)) for view in views], 0)
    return np.asarray(points[shown >= np.sort(shown)[-50]][:_TARGETS])


def _windows(level: Level, side: int, views: Sequence[View], boxes: Sequence[Points], at_mm: Points) -> list[Window]:
    return [view.window(box, at_mm, side, 0.6 * level.voxel_mm) for view, box in zip(views, boxes, strict=True)]
