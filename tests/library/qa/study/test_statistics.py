import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from isowarp.qa.study.statistics import score

PATIENTS = np.repeat(np.arange(5), 200)


def simulated(seed=0, offsets=(0, 0, 0, 0, 0)):
    random = np.random.default_rng(seed)
    errors_mm = random.normal(3, 0.5, len(PATIENTS))
    return 1 - 0.1 * errors_mm + random.normal(0, 0.03, len(PATIENTS)) + np.take(offsets, PATIENTS), errors_mm


def test_the_figures_agree_with_scikit_learn_and_with_lines_fitted_to_other_patients():
    values, errors_mm = simulated()
    values = values.round(2)  # with ties, as distances between voxels have
    found = score("ssim", values, errors_mm, PATIENTS, 3)
    own = [patient == PATIENTS for patient in range(5)]
    areas = [roc_auc_score(errors_mm[rows] > 3, -values[rows]) for rows in own]
    lines = [np.polyfit(values[~rows], errors_mm[~rows], 1) for rows in own]
    misses = [np.polyval(line, values[rows]) - errors_mm[rows] for line, rows in zip(lines, own, strict=True)]
    assert found["auroc"]["value"] == pytest.approx(np.mean(areas))
    assert found["auroc"]["low"] <= stats.t.interval(0.95, 4, np.mean(areas), stats.sem(areas))[0] + 1e-9
    assert found["pooled_auroc"]["value"] == pytest.approx(roc_auc_score(errors_mm > 3, -values), abs=0.01)
    assert found["error_mm"] == pytest.approx(np.abs(misses).mean())
    assert found["correlation"] == pytest.approx(np.mean([np.corrcoef(-values[r], errors_mm[r])[0, 1] for r in own]))
    assert (found["roc"][0], found["roc"][-1]) == ([0, 0], [1, 1])


def test_differences_between_patients_show_in_the_pooled_figures_only():
    alike, apart = (score("ssim", *simulated(0, o), PATIENTS, 3) for o in (np.zeros(5), np.linspace(-0.1, 0.1, 5)))
    assert apart["auroc"]["value"] == pytest.approx(alike["auroc"]["value"])
    assert apart["pooled_auroc"]["value"] < alike["pooled_auroc"]["value"] - 0.1
    assert apart["error_mm"] > 1.5 * alike["error_mm"]


@pytest.mark.parametrize(("criterion", "sign"), [("ssim", 1), ("estimate", -1)])
def test_an_operating_point_does_on_new_cases_what_it_says(criterion, sign):
    (values, errors_mm), (new_values, new_errors_mm) = simulated(0), simulated(1)
    point = score(criterion, sign * values, errors_mm, PATIENTS, 3)["operating_points"]["90"]
    flagged, bad = new_values < sign * point["threshold"], new_errors_mm > 3
    assert point["sensitivity"] == pytest.approx(0.9, abs=0.02)
    assert (flagged[bad].mean(), 1 - flagged[~bad].mean()) == pytest.approx((0.9, point["specificity"]), abs=0.06)


def test_a_few_cases_never_give_certainty():
    errors_mm = np.array([1.0, 4, 1.5, 5])
    area = score("estimate", errors_mm, errors_mm, np.array([0, 0, 1, 1]), 3)["auroc"]
    assert (area["value"], area["low"] < 0.5) == (1, True)


def test_what_the_cases_cannot_tell_has_no_value():
    values, errors_mm = simulated()
    one_class = score("ssim", values, errors_mm, PATIENTS, 20)
    assert (one_class["auroc"], one_class["operating_points"], one_class["error_mm"] > 0) == (None, {}, True)
    assert score("dice", np.ones(len(values)), errors_mm, PATIENTS, 3)["error_mm"] is None
    assert score("dice", values, errors_mm, PATIENTS, 3)["operating_points"] == {}
