import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import isowarp
from isowarp import Grid, Image, InputError, Landmarks, LinearTransform
from isowarp.geometry.dose import Dose
from isowarp.phantoms import TUMOUR_CENTRE_MM, Organ
from isowarp.qa.estimate import upper_quantile_mm
from isowarp.settings.calibration import Calibration, OperatingPoint
from tests.support import torso
from tests.support.judged import TOLERANCES, figures, judge, lungs, opinions, organ, truth_plus
from tests.support.shapes import ramp_dose, ramp_gy

POINTS = torso.GRID.points()


def bump(centre_mm, size_mm, sigma_mm=20):
    return size_mm * np.exp(-((POINTS - centre_mm) ** 2).sum(-1, keepdims=True) / (2 * sigma_mm**2)) * (0, 0.6, 0.8)


def true_landmarks(miss_mm=0):
    where = (slice(16, 32, 5), slice(24, 40, 5), slice(16, 48, 10))
    fixed = POINTS[where].reshape(-1, 3)
    return Landmarks(fixed, fixed + truth_plus((miss_mm, 0, 0)).displacement_mm[where].reshape(-1, 3))


def test_the_bound_is_the_90th_percentile_of_a_noisy_distance():
    distances = np.float32([0, 0.5, 1, 2, 5, 30])
    exact = np.sqrt(stats.ncx2.ppf(0.9, 3, distances.astype(float) ** 2 + 1e-9))
    assert upper_quantile_mm(distances, np.float32(1)) == pytest.approx(exact, rel=0.025)


def test_the_truth_passes_and_a_shifted_truth_fails_by_its_shift():
    right, wrong = judge(truth_plus(0), lungs()), judge(truth_plus((12, 0, -9)), lungs())
    assert (right.verdict, wrong.verdict) == ("pass", "fail")
    assert right.error_mm < torso.VOXEL_MM * 0.7
    assert wrong.error_mm == pytest.approx(15, abs=1.5)
    assert "over the limit of 6 mm" in wrong.reasons[0]
    assert json.loads(json.dumps(wrong.record(), allow_nan=False))["tolerances"]["error_mm"] == 6


def test_an_error_just_over_the_tolerance_is_for_a_person_to_weigh():
    assert judge(truth_plus((7, 0, 0)), lungs()).verdict == "review"


def test_the_bound_covers_our_own_registrations_error_and_the_map_follows_it():
    pair = torso.breathing()
    field = isowarp.register(pair.fixed, pair.moving).field
    quality = judge(field)
    verified = quality.body & quality.bound.scanned
    true_mm = np.linalg.norm(field.displacement_mm - pair.fixed_to_moving.displacement_mm, axis=-1)[verified]
    assert np.mean(true_mm <= quality.bound.voxels[verified]) > 0.9
    assert np.corrcoef(true_mm, quality.error.voxels[verified])[0, 1] > 0.4
    assert quality.error_mm == pytest.approx(true_mm.mean(), rel=0.35)


def test_a_planted_error_is_the_first_place_and_stops_a_pass():
    quality = judge(truth_plus(bump(TUMOUR_CENTRE_MM, 22)))
    first = quality.worst_places[0]
    assert np.linalg.norm(np.subtract(first.position_mm, TUMOUR_CENTRE_MM)) < 2 * torso.VOXEL_MM
    assert first.least_mm < 22 < first.bound_mm
    assert first.volume_cc == pytest.approx(4 / 3 * np.pi * (1.177 * 2) ** 3, rel=0.4)
    assert figures(quality)["estimate"].within_limit
    assert quality.verdict == "review"
    assert first.position_text in quality.reasons[0]


def test_a_structure_has_its_own_verdict_within_a_region_that_is_right():
    structures = {"Heart": (organ(Organ.HEART), None), "Tumour": (organ(Organ.TUMOUR), None)}
    found = figures(judge(truth_plus(bump(TUMOUR_CENTRE_MM, 22)), structures=structures))
    assert (found["estimate:Heart"].within_limit, found["estimate:Tumour"].within_limit) == (True, False)


def test_blanking_the_texture_widens_the_bound_and_fails_nothing():
    pair, random = torso.breathing(), np.random.default_rng(0)
    in_fixed, in_moving = (
        np.linalg.norm(p - (-40, 0, 0), axis=-1) for p in (POINTS + truth_plus(0).displacement_mm, POINTS)
    )
    fixed, moving = (
        replace(image, voxels=np.where(from_centre_mm < 80, random.normal(0, 5, torso.GRID.shape), image.voxels))
        for image, from_centre_mm in ((pair.fixed, in_fixed), (pair.moving, in_moving))
    )
    middle = Image(in_fixed < 25, torso.GRID)
    blank = isowarp.judge(fixed, moving, truth_plus(0), middle, tolerances=TOLERANCES)
    assert figures(blank)["bound"].value > 1.4 * figures(judge(truth_plus(0), middle))["bound"].value
    assert blank.verdict == "review"


def test_what_the_moving_scan_does_not_show_is_unverified():
    moving = torso.breathing().moving
    lower_half = replace(moving, scanned=np.broadcast_to(POINTS[..., 2] < 0, torso.GRID.shape))
    quality = judge(truth_plus(0), moving=lower_half)
    above, below = (quality.body & (side * POINTS[..., 2] > 35) & (POINTS[..., 2] > -100) for side in (1, -1))
    assert np.isinf(quality.bound.voxels[above]).all()
    assert np.isfinite(quality.bound.voxels[below]).mean() > 0.98
    assert np.isinf(quality.bound.voxels[0, 0, 0])
    assert quality.verdict == "review"
    assert "Unverified" in quality.reasons[0]


def test_a_field_is_unverified_where_it_is_undefined():
    field = truth_plus(np.where(POINTS[..., :1] > 0, np.nan, 0))
    quality = judge(field)
    assert np.isinf(quality.bound.voxels[POINTS[..., 0] > 0]).all()
    assert quality.verdict == "review"


def test_a_pass_names_the_part_that_it_says_nothing_about():
    inside = lungs().voxels > 0
    hole = inside & (POINTS[..., 0] > np.quantile(POINTS[inside][:, 0], 0.9))
    quality = judge(truth_plus(np.where(hole[..., None], np.nan, 0)), lungs())
    assert quality.verdict == "pass"
    assert any(reason.startswith("Unverified") for reason in quality.reasons)


def test_tissue_that_is_thrown_out_of_the_moving_scan_is_the_first_place():
    quality = judge(truth_plus(bump(TUMOUR_CENTRE_MM, 400)))
    first = quality.worst_places[0]
    assert np.isinf(quality.bound.voxels[tuple(np.rint(torso.GRID.to_index(first.position_mm)).astype(int))])
    assert 350 < first.error_mm < first.bound_mm < 450


def test_a_chance_match_verifies_nothing():
    start = opinions().start
    by_chance = replace(opinions(), start=replace(start, alignment=replace(start.alignment, agreement=0.01)))
    quality = judge(truth_plus(0), opinions=by_chance)
    assert quality.verdict == "fail"
    assert np.isinf(quality.bound.voxels).all()


def test_a_transform_that_leaves_the_images_apart_fails_with_its_distance():
    quality = judge(truth_plus((0, 0, 900)))
    assert (quality.verdict, quality.assessment, quality.worst_places) == ("fail", None, ())
    assert quality.error_mm == pytest.approx(900, rel=0.02)
    assert np.isinf(quality.bound.voxels).all()


def test_a_blank_image_gets_no_estimate_and_no_pass():
    blank = Image(np.zeros(torso.GRID.shape), torso.GRID, "CT")
    quality = judge(LinearTransform(), moving=blank, opinions=None)
    assert (quality.verdict, quality.error_mm) == ("review", None)
    assert np.isinf(quality.bound.voxels).all()


def test_ct_to_mr_passes_only_on_what_people_marked():
    mr = torso.breathing("MR").moving
    alone = judge(truth_plus(0), lungs(), moving=mr)
    assert alone.verdict == "review"
    assert "SSIM and mutual information are no evidence" in alone.reasons[0]
    assert judge(truth_plus(0), lungs(), moving=mr, landmarks=true_landmarks()).verdict == "pass"


def test_landmarks_overrule_a_good_estimate():
    verdicts = [judge(truth_plus(0), lungs(), landmarks=true_landmarks(mm)).verdict for mm in (2, 7, 11)]
    assert verdicts == ["pass", "review", "fail"]


def test_a_fold_needs_review():
    pleat = np.zeros((*torso.GRID.shape, 3))
    pleat[34, 33, 19:22, 0] = (7, 0, -7)
    quality = judge(truth_plus(pleat))
    assert quality.verdict == "review"
    assert quality.reasons[0].startswith("Folded")


def test_a_calibration_can_only_be_stricter():
    strict, loose = (Calibration("CT", 1, OperatingPoint("estimate", mm)) for mm in (0.1, 100.0))
    assert judge(truth_plus(0), lungs(), calibration=strict).verdict == "review"
    assert judge(truth_plus((15, 0, 0)), lungs(), calibration=loose).verdict == "fail"
    with pytest.raises(InputError, match="made for MR"):
        judge(truth_plus(0), calibration=replace(loose, modality="MR"))


def test_a_patient_who_lies_the_other_way_is_found_whatever_the_engine_said():
    pair, grid = torso.breathing(), torso.GRID
    prone = replace(pair.moving, voxels=pair.moving.voxels[:, ::-1, ::-1])
    quality = judge(isowarp.register(pair.fixed, prone).field, moving=prone, opinions=None)
    assert quality.verdict == "fail"
    assert quality.error_mm > 100
    assert any("turned" in reason for reason in quality.reasons)
    right = isowarp.DisplacementField((POINTS + truth_plus(0).displacement_mm) * (-1, -1, 1) - POINTS, grid)
    assert judge(right, lungs(), moving=prone, opinions=None).error_mm < torso.VOXEL_MM


def test_other_anatomy_under_the_same_skin_never_passes():
    pair = torso.breathing()
    other = replace(pair.moving, voxels=np.random.default_rng(0).permutation(pair.moving.voxels))
    assert judge(isowarp.register(pair.fixed, other).field, moving=other, opinions=None).verdict != "pass"


def test_opinions_of_another_pair_are_refused():
    with pytest.raises(InputError, match="another pair"):
        judge(truth_plus(0), opinions=replace(opinions(), moving=torso.GRID.resized((8, 8, 8))))


@pytest.mark.parametrize("owner", ["moving", "fixed"])
def test_the_dose_uncertainty_is_the_error_times_the_gradient(owner):
    shift = np.eye(4)
    shift[:3, 3] = (0, 0, 20)
    quality = judge(LinearTransform(shift), dose=ramp_dose(torso.GRID), dose_on=owner)
    known = quality.dose_uncertainty.scanned & (POINTS[..., 2] < 105)
    expected_gy = ramp_gy(POINTS) + (4 if owner == "moving" else 0)
    assert np.allclose(quality.dose.image.voxels[known], expected_gy[known], atol=1e-3)
    slope = np.linalg.norm((0.1, -0.05, 0.2))
    assert np.allclose(quality.dose_uncertainty.voxels[known], slope * quality.error.voxels[known], rtol=1e-3)


def test_a_dose_far_from_the_image_is_refused():
    far = Dose(Image(np.ones((4, 4, 4)), Grid((4, 4, 4), origin=(0, 0, 5000))))
    with pytest.raises(InputError, match="wholly outside"):
        judge(truth_plus(0), dose=far)
