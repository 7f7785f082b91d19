from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import isowarp
from isowarp import Grid, Image, InputError, LinearTransform, phantoms
from isowarp.qa.jacobian import jacobian_map
from isowarp.qa.opinions import consult
from isowarp.qa.study.cases import estimated_error_mm
from isowarp.qa.study.deformations import deformation_cases
from isowarp.qa.study.motions import FILLINGS, organ_filling, random_bspline
from isowarp.qa.study.subjects import Subject
from isowarp.settings.study import StudySettings
from tests.support import torso
from tests.support.textures import GRID, textured_scan


@pytest.fixture(scope="module")
def subject():
    return Subject.of(*textured_scan(0))


def test_a_random_deformation_has_the_spread_of_a_spline_through_its_points():
    random = np.random.default_rng(0)
    fields = np.array([random_bspline(Grid((8, 8, 8), (12, 12, 12)), 40, 2, random) for _ in range(200)])
    # Between its points, an interpolating cubic spline keeps 87% of their variance along each axis.
    assert fields.std() == pytest.approx(2 * 0.874**1.5, rel=0.03)


@pytest.mark.parametrize("filling", FILLINGS, ids=lambda filling: filling.name)
def test_organ_filling_has_the_papers_size_keeps_the_volume_and_never_folds(subject, filling):
    field = subject.displacement(organ_filling(subject.grid, subject.region, filling, 1, np.random.default_rng(0)))
    jacobian = jacobian_map(field)
    assert np.linalg.norm(field.displacement_mm, axis=-1)[subject.region].mean() == pytest.approx(filling.mean_mm, 0.05)
    assert np.percentile(np.abs(jacobian[subject.region] - 1), 95) < 0.02
    assert jacobian.min() > 0


def test_the_rectum_lies_behind_whichever_way_the_array_runs():
    turned = replace(GRID, direction=((0, -1, 0), (0, 0, 1), (-1, 0, 0)))
    subject = Subject.of(*(Image(one.voxels, turned) for one in textured_scan(0)))
    field = organ_filling(subject.grid, subject.region, FILLINGS[0], 1, np.random.default_rng(0))
    np.testing.assert_allclose(subject.displacement(field).displacement_mm[subject.region].mean(0), (0, 4, 0), atol=0.6)


def test_the_noise_is_rician(subject):
    draws = np.random.default_rng(0).standard_normal((2, 20_000), np.float32)
    noisy = subject.noisy(np.full(20_000, subject.signal, np.float32), 4, draws)
    assert stats.kstest(noisy, stats.rice(4, scale=subject.signal / 4).cdf).pvalue > 0.05


def test_a_case_has_the_figures_that_assess_gives_on_the_whole_scan(subject):
    image, mask = textured_scan(0)
    settings = StudySettings(estimates=0)
    [case, *noisy] = next(deformation_cases(subject, 0, settings))
    field = subject.displacement(random_bspline(subject.grid, 40, 2, np.random.default_rng([0, 0, 0])))
    assessed = isowarp.assess(image, image, field, structures={"ball": (mask, mask)}, truth=LinearTransform())
    found = {item.name: item.value for item in assessed.measurements}
    assert case.error_mm == pytest.approx(found["endpoint_mean:ball"], rel=1e-3)
    assert (case.criteria["ssim"], case.criteria["nmi"]) == pytest.approx((found["ssim:ball"], found["nmi:ball"]), 0.02)
    assert case.criteria["dice"] == pytest.approx(found["dice:ball"], abs=0.02)
    assert np.all(np.diff([one.criteria["nmi"] for one in (case, *noisy)]) < 0)


def test_the_studys_estimate_is_the_score_that_a_calibration_will_read():
    pair = torso.breathing()
    liver = pair.fixed_labels.voxels == phantoms.Organ.LIVER
    subject = Subject(pair.fixed.voxels, torso.GRID, liver, np.s_[:, :, :], (0, 1), "CT")
    opinions = consult(pair.fixed, pair.moving)
    judged = isowarp.judge(pair.fixed, pair.moving, LinearTransform(), Image(liver, torso.GRID), opinions=opinions)
    assert estimated_error_mm(subject, opinions, LinearTransform()) == pytest.approx(judged.error_mm)


def test_without_a_structure_a_ball_in_the_body_is_studied():
    subject = Subject.of(textured_scan(0)[0], None)
    assert subject.region.sum() * GRID.voxel_volume_mm3 == pytest.approx(4 / 3 * np.pi * 25**3, rel=0.05)


def test_scans_that_cannot_be_studied_are_named():
    first, (image, mask) = textured_scan(0), textured_scan(1)
    speck, flat = np.zeros(GRID.shape), GRID.cropped(np.s_[:1, :, :])
    speck[5, 5, 5] = 1
    for others, cause in (
        ([], "2 to 100 patients, not 1"),
        ([first], "Scans 1 and 2 are of one patient"),
        ([textured_scan(1, "PT")], "MR and PT"),
        ([(image, Image(speck, GRID))], "Scan 2: The structure is too small"),
        ([(Image(np.ones(GRID.shape), GRID), mask)], "Scan 2: The image is blank"),
        ([(Image(image.voxels[:1], flat), None)], "Scan 2: The study needs a volume"),
    ):
        with pytest.raises(InputError, match=cause):
            isowarp.calibrate([first, *others])
