"""How well a score tells the results that reviewers refused from those that they accepted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MAX_POINTS = 400


@dataclass(frozen=True)
class Roc:
    """Each point flags the results whose estimated error is at least its threshold. The origin is left out."""

    accepted: int
    refused: int
    area: float
    thresholds_mm: list[float]
    accepted_flagged: list[float]
    """The false positive rate."""
    refused_flagged: list[float]
    """The true positive rate."""


def roc(error_mm: NDArray[np.float64], refused: NDArray[np.bool_]) -> Roc | None:
    """None unless both outcomes occur. Written out, as scikit-learn would add a second to the web server's start."""
    if refused.all() or not refused.any():
        return None
    thresholds, rank = np.unique(error_mm, return_inverse=True)
    false_rate, true_rate = (
        np.bincount(rank[group], minlength=len(thresholds))[::-1].cumsum() / group.sum()
        for group in (~refused, refused)
    )
    area = np.trapezoid([0, *true_rate], [0, *false_rate])
    # Evenly spaced along the curve, so that its steep start keeps its shape.
    length = false_rate + true_rate
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], MAX_POINTS)))
    return Roc(
        accepted=int((~refused).sum()),
        refused=int(refused.sum()),
        area=float(area),
        thresholds_mm=thresholds[::-1][kept].tolist(),
        accepted_flagged=false_rate[kept].tolist(),
        refused_flagged=true_rate[kept].tolist(),
    )
