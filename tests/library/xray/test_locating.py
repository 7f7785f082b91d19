"""The whole solver, on simulated X-rays with scatter, noise, a collimator and a steel tool."""

from dataclasses import replace

import numpy as np
import pytest

import isowarp
from isowarp import Image, InputError
from isowarp.geometry import apply_matrix
from isowarp.geometry.poses import from_six
from isowarp.settings.xray import Locating
from isowarp.xray.evaluation import reprojection_distance_mm, target_error_mm
from tests.support.xrays import ISOCENTRE_MM, OFFSET, SOMEONE, TRUE, phantom, simulated, stand_in_ct

NEARBY = Locating(search_mm=25, search_degrees=5)


@pytest.fixture(scope="module")
def model():
    return isowarp.prepare_ct(phantom())


def missed_mm(found):
    cameras = [xray.camera for xray in found.xrays]
    return reprojection_distance_mm(found.matrix, TRUE, found.solution.targets_mm, cameras)


def test_two_views_of_unlike_polarity_and_response_are_matched_from_afar(model):
    logarithmic = replace(simulated(90), pixels=-np.log(simulated(90).pixels))
    found = isowarp.locate(model, [simulated(0), logarithmic], start=from_six([-25, 20, 40, 8, -6, 9], ISOCENTRE_MM))
    assert target_error_mm(found.matrix, TRUE, found.solution.targets_mm) < 0.5
    assert (found.verdict, found.reasons) == ("pass", ())
    assert [view["bone_is_dark"] for view in found.record()["views"]] == [True, False]
    for axis, true in zip(found.offset, OFFSET, strict=True):
        assert abs(axis.value - true) < axis.uncertainty < 1
    assert [axis.value for axis in found.couch] == pytest.approx([-6, -9, -4, -2, -2.5, -1.5], abs=0.6)


def test_one_view_is_right_across_the_beam_and_says_that_depth_is_weak(model):
    found = isowarp.locate(model, simulated(90), settings=NEARBY)
    assert missed_mm(found) < 1
    assert found.verdict == "pass"
    assert "depth" in found.reasons[0]
    lateral, longitudinal, *_ = found.couch
    assert (lateral.weak, longitudinal.weak) == (True, False)
    assert lateral.uncertainty > 5 * longitudinal.uncertainty


def test_a_doubt_about_the_geometry_keeps_a_good_match_from_passing(model):
    found = isowarp.locate(model, replace(simulated(90), doubts=("It may have moved.",)), settings=NEARBY)
    assert (found.verdict, found.reasons[-1]) == ("review", "X-ray 1: It may have moved.")


def test_an_xray_of_something_else_fails_and_gives_no_correction(model):
    found = isowarp.locate(
        model, [simulated(0), replace(simulated(90), pixels=simulated(0).pixels[::-1])], settings=NEARBY
    )
    assert (found.verdict, found.couch) == ("fail", None)
    assert any("X-ray 2" in reason for reason in found.reasons)


def test_another_source_of_correspondences_steers_the_solver(model):
    start, calls = from_six([-6, 0, 0, 0, 0, 0], ISOCENTRE_MM) @ TRUE, []

    def to_the_right(seen):
        calls.append(seen)
        return seen.places + np.array([0.1, 0]), np.ones(len(seen.places))

    settings = Locating(search_mm=0, search_degrees=0, refine=False)
    ours, theirs = (
        isowarp.locate(model, simulated(0), settings=settings, start=start, **source)
        for source in ({}, {"correspondences": to_the_right})
    )
    assert missed_mm(ours) < 1
    shift = apply_matrix(theirs.matrix, ISOCENTRE_MM) - apply_matrix(start, ISOCENTRE_MM)
    assert shift[[0, 2]] == pytest.approx([0.1 * len(calls) * 2.6, 0], abs=0.6)


def test_a_mask_keeps_only_its_own_bone():
    ct = phantom()
    spine = np.linalg.norm(ct.grid.points()[..., :2] - (0, 55), axis=-1) < 45
    found = isowarp.locate(ct, [simulated(0), simulated(90)], Image(spine, ct.grid), settings=NEARBY)
    assert np.abs(found.model.surface.points_mm[:, 0]).max() < 50
    assert missed_mm(found) < 1


def test_unusable_input_is_refused_with_the_cause(model):
    xray, ct = simulated(0), phantom()
    for image, xrays, options, cause in (
        (replace(ct, modality="MR"), [xray], {}, "only to a CT"),
        (replace(ct, voxels=np.minimum(ct.voxels, 50)), [xray], {}, "too little bone"),
        (replace(ct, voxels=ct.voxels * 0 - 1000), [xray], {}, "no body"),
        (model, [], {}, "between 1 and 16"),
        (model, [xray], {"start": from_six([900, 0, 0, 0, 0, 0], (0, 0, 0))}, "outside X-ray 1"),
        (stand_in_ct(), [replace(xray, provenance=replace(SOMEONE, patient_id="other"))], {}, "different patients"),
    ):
        with pytest.raises(InputError, match=cause):
            isowarp.locate(image, xrays, **options)
