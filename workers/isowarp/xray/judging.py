"""How far a pose can be trusted: its covariance, and a verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from isowarp.geometry import Matrix, Points, apply_matrix
from isowarp.geometry.poses import from_twist
from isowarp.geometry.projection import unit
from isowarp.qa.verdict import Verdict
from isowarp.settings.xray import Locating
from isowarp.xray.planes import solve_damped
from isowarp.xray.refinement import Sums
from isowarp.xray.solver import Solution

LEAST_AGREEMENT, GOOD_AGREEMENT = 0.25, 0.45
CLOSEST_RIVAL = 0.8
_COVERAGE = 2.0
"""Uncertainties are this many standard deviations: about 95%."""
_MODEL_PIXELS = 0.1
"""What sampling and the DRR's physics may add to each degree of freedom, as a shift of the image."""
_FEWEST_EDGE_PIXELS = 300
_UNSETTLED_PIXELS = 0.25
_PARALLEL = np.sin(np.radians(10)) ** 2


@dataclass(frozen=True, eq=False)
class Judgement:
    verdict: Verdict
    reasons: tuple[str, ...]
    covariance: Matrix
    """Of a twist about the fit's pivot."""
    error_mm: float
    """The uncertainty of the bone's position, in three dimensions."""
    across_mm: float
    """Its part across the rays."""
    blind_direction: Points | None
    """The beam's direction, where all views look along one line."""


def judge_pose(solution: Solution, settings: Locating) -> Judgement:
    fit = solution.fit
    points = apply_matrix(fit.pose, solution.targets_mm)
    arms = np.cross(np.eye(3), (points - fit.pivot_mm)[:, None]).swapaxes(1, 2)
    motion = np.concatenate([arms, np.broadcast_to(np.eye(3), arms.shape)], 2)
    rays = unit(np.array([points - view.camera.source_mm for view in solution.views]))
    along = np.einsum("vpi,pij->vpj", rays, motion).reshape(-1, 6)
    # Quadratic forms that give the mean squared motion of the bone for a twist: all of it, and what the views see.
    whole = np.einsum("pij,pik->jk", motion, motion) / len(points)
    seen = whole - along.T @ along / len(along)
    covariance = _jackknife(fit.sums) + (_MODEL_PIXELS * solution.pixel_mm) ** 2 * np.linalg.pinv(seen)
    error_mm, across_mm = (_COVERAGE * float(np.sqrt(np.trace(form @ covariance))) for form in (whole, seen))
    spread, axes = np.linalg.eigh(np.eye(3) - np.mean([np.outer(ray, ray) for ray in unit(rays.mean(1))], 0))
    blind = axes[:, 0] if spread[0] < _PARALLEL else None

    failures, doubts = [], []
    for number, (agreement, edges) in enumerate(zip(fit.agreements, fit.sums.edges.sum(1), strict=True), start=1):
        if edges < _FEWEST_EDGE_PIXELS:
            failures.append(f"At this pose, X-ray {number} holds almost none of the CT's bone.")
        elif agreement < LEAST_AGREEMENT:
            failures.append(f"The CT's bone edges do not match X-ray {number} (agreement {agreement:.2f}).")
        elif agreement < GOOD_AGREEMENT:
            doubts.append(f"The CT's bone edges match X-ray {number} only in part (agreement {agreement:.2f}).")
    if solution.rival > CLOSEST_RIVAL:
        doubts.append(f"A clearly different pose fits nearly as well ({solution.rival:.0%} of the evidence).")
    remaining = solve_damped(fit.sums.curvature.sum((0, 1)), fit.sums.force.sum((0, 1)))
    if np.sqrt(remaining @ seen @ remaining) > _UNSETTLED_PIXELS * solution.pixel_mm:
        doubts.append("The pose had not settled when the solver stopped.")
    if (judged_mm := error_mm if blind is None else across_mm) > settings.tolerance_mm:
        doubts.append(f"The position is uncertain by {judged_mm:.1f} mm, against {settings.tolerance_mm:g} mm allowed.")
    reasons = failures + doubts
    if blind is not None:
        depth_mm = _COVERAGE * np.sqrt(blind @ covariance[3:, 3:] @ blind)
        reasons.append(
            f"One view shows depth only weakly (±{depth_mm:.1f} mm along the beam), and the verdict leaves depth out. "
            "Take a second view before moving the patient along the beam."
        )
    verdict: Verdict = "fail" if failures else "review" if doubts else "pass"
    return Judgement(verdict, tuple(reasons), covariance, error_mm, across_mm, blind)


def uncertainty_of(values: Callable[[Matrix], Points], solution: Solution, judgement: Judgement) -> Points:
    """The 95% half-widths of any numbers that are worked out from the pose."""
    fit, step = solution.fit, 1e-4
    changes = np.array(
        [values(from_twist(step * one, fit.pivot_mm) @ fit.pose) - values(fit.pose) for one in np.eye(6)]
    )
    return np.asarray(_COVERAGE / step * np.sqrt(np.einsum("ia,ij,ja->a", changes, judgement.covariance, changes)))


def _jackknife(sums: Sums) -> Matrix:
    """From how the pose would move without each tile. Unlike a noise model, this notices anatomy that disagrees."""
    curvatures, forces = sums.curvature.reshape(-1, 6, 6), sums.force.reshape(-1, 6)
    tiles = zip(curvatures.sum(0) - curvatures, forces.sum(0) - forces, strict=True)
    moves = np.array([solve_damped(curvature, force) for curvature, force in tiles])
    moves -= moves.mean(0)
    return np.asarray(moves.T @ moves)
