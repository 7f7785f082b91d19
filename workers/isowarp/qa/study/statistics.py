"""Logistic regression for acceptance and linear regression for millimetres, cross-validated by patient."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.model_selection import GroupKFold, cross_val_predict

from isowarp.settings.calibration import OperatingPoint
from isowarp.settings.criteria import CRITERIA, SCREENING
from isowarp.settings.study import SENSITIVITIES_PERCENT, Auroc, Score

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Folds = list[tuple[Indices, Indices]]

MOST_FOLDS = 10
ROC_POINTS, SHOWN_PREDICTIONS = 100, 400


def folds(patients: Indices) -> Folds:
    """Training and test rows, with no patient in both."""
    return list(GroupKFold(min(MOST_FOLDS, len(np.unique(patients)))).split(patients, groups=patients))


def score(criterion: str, values: Numbers, errors_mm: Numbers, patients: Indices, cutoff_mm: float) -> Score:
    """Cases in which the criterion has no value are left out."""
    result = Score(
        criterion=criterion,
        auroc=None,
        pooled_auroc=None,
        correlation=None,
        error_mm=None,
        slope=None,
        roc=[],
        predictions=[],
        operating_points={},
    )
    known = np.isfinite(values)
    values, errors_mm, patients = values[known], errors_mm[known], patients[known]
    if len(np.unique(patients)) < 2 or not np.ptp(values):
        return result
    splits, bad = folds(patients), errors_mm > cutoff_mm
    # In standard units the regression's penalty is slight, whatever the criterion's own scale.
    feature = stats.zscore(values)[:, None]
    groups = [patients == patient for patient in np.unique(patients)]

    predicted_mm = cross_val_predict(LinearRegression(), feature, errors_mm, cv=splits)
    result["error_mm"] = float(np.mean([np.abs(predicted_mm - errors_mm)[own].mean() for own in groups]))
    varied = [own for own in groups if np.ptp(errors_mm[own]) and np.ptp(predicted_mm[own])]
    if lines := [stats.linregress(errors_mm[own], predicted_mm[own]) for own in varied]:
        result["correlation"] = float(np.mean([line.rvalue for line in lines]))
        result["slope"] = float(np.mean([line.slope for line in lines]))
    shown = _spread(len(values), SHOWN_PREDICTIONS)
    result["predictions"] = np.c_[errors_mm, predicted_mm][shown].round(3).tolist()

    if all(0 < bad[train].mean() < 1 for train, _ in splits):
        risk = cross_val_predict(LogisticRegression(), feature, bad, cv=splits, method="decision_function")
        result["auroc"], result["pooled_auroc"] = _aurocs(risk, bad, groups)
        curve = np.transpose(roc_curve(bad, risk)[:2])
        result["roc"] = curve[_spread(len(curve), ROC_POINTS)].round(4).tolist()
        if criterion in SCREENING:
            result["operating_points"] = _operating_points(criterion, values, errors_mm, cutoff_mm, splits)
    return result


def _spread(count: int, most: int) -> Indices:
    return np.unique(np.linspace(0, count - 1, most).round().astype(np.intp))


def _aurocs(risk: Numbers, bad: Flags, groups: list[Flags]) -> tuple[Auroc | None, Auroc | None]:
    """The mean over patients and the pooled one, from the pairs of a bad and a good case that are ranked rightly."""
    good = [np.sort(risk[own & ~bad]) for own in groups]
    right = np.array(
        [
            [
                sum(np.searchsorted(theirs, risk[own & bad], side).sum() for side in ("left", "right")) / 2
                for theirs in good
            ]
            for own in groups
        ]
    )
    pairs = np.outer([np.count_nonzero(own & bad) for own in groups], [len(theirs) for theirs in good])
    mixed = np.flatnonzero(pairs.diagonal())

    def pooled(kept: Indices) -> float:
        return float(right[np.ix_(kept, kept)].sum() / pairs[np.ix_(kept, kept)].sum())

    def mean(kept: Indices) -> float:
        return float(np.mean(right[kept, kept] / pairs[kept, kept]))

    rarer = int(min(np.count_nonzero(bad), np.count_nonzero(~bad)))
    within = _with_interval(mean, mixed, rarer) if len(mixed) > 1 else None
    return within, _with_interval(pooled, np.arange(len(groups)), rarer)


def _with_interval(figure: Callable[[Indices], float], patients: Indices, rarer: int) -> Auroc:
    """Student's interval, from how the figure changes as each patient is left out (the jackknife).

    Patients with few cases can agree by chance, so it is at least Wilson's for as many cases as the `rarer` class has.
    """
    count, value = len(patients), figure(patients)
    without = [figure(np.delete(patients, index)) for index in range(count)]
    margin = float(stats.t.ppf(0.975, count - 1) * np.sqrt((count - 1) * np.var(without)))
    low, high = stats.binomtest(round(value * rarer), rarer).proportion_ci(method="wilson")
    return Auroc(
        value=value, low=max(min(value - margin, float(low)), 0.0), high=min(max(value + margin, float(high)), 1.0)
    )


def _operating_points(
    criterion: str, values: Numbers, errors_mm: Numbers, cutoff_mm: float, splits: Folds
) -> dict[str, dict[str, Any]]:
    """Each threshold comes from all patients. Its rates come from thresholds that were set without the patient."""
    sign = -1 if CRITERIA[criterion].higher_is_better else 1
    risk, bad, line = sign * values, errors_mm > cutoff_mm, stats.linregress(values, errors_mm)
    points = {}
    for percent in SENSITIVITIES_PERCENT:
        flagged = np.zeros(len(values), bool)
        for train, test in splits:
            flagged[test] = risk[test] > np.percentile(risk[train][bad[train]], 100 - percent)
        point = OperatingPoint(
            criterion,
            threshold=sign * float(np.percentile(risk[bad], 100 - percent)),
            cutoff_mm=float(cutoff_mm),
            sensitivity=float(flagged[bad].mean()),
            specificity=float(1 - flagged[~bad].mean()),
            intercept_mm=float(line.intercept),
            slope_mm=float(line.slope),
        )
        points[str(percent)] = asdict(point)
    return points
