"""The QA that ends each registration job."""

import numpy as np
import pytest

from isowarp.geometry import LinearTransform
from isowarp.settings.calibration import Calibration, OperatingPoint
from isowarp.settings.tolerances import Tolerances
from isowarp_platform import viewing
from isowarp_platform.derivations.selectors import read_histograms
from isowarp_platform.registrations.guidance import Guidance
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import import_registration
from isowarp_platform.tolerances.services import change_tolerances
from tests.support.platform import run_queued_jobs
from tests.support.platform_rt import FIXED_TO_MOVING, finished, registered, staged, two_scans
from tests.support.reviewable import add_patient, add_queued, finish

RAMP_GY_PER_MM = np.hypot(0.4, 0.1)


def off_by(mm):
    matrix = FIXED_TO_MOVING.fixed_to_moving.copy()
    matrix[1, 3] += mm
    return LinearTransform(matrix)


def at_the_centre(result, channel):
    return viewing.read_plane(result.viewer_folder, channel, 0, 10)[16, 16]


def test_a_reg_that_is_7_mm_off_fails_with_that_error_and_its_effect_on_the_dose(site, tmp_path, client):
    fixed, moving = two_scans(tmp_path)
    site.upload(fixed.folder, moving.folder, fixed.structures(), dose := moving.dose(), fixed.reg(moving, off_by(7)))
    run_queued_jobs(second_opinions=True)
    registration = Registration.objects.get()
    result = registration.result
    assert (result.proposed_verdict, result.versions) == ("fail", {"tolerances": "built-in"})
    assert [result.predicted_error_mm, at_the_centre(result, "error")] == pytest.approx([7, 7], abs=1.5)
    in_gy = at_the_centre(result, "error") * RAMP_GY_PER_MM
    assert at_the_centre(result, "dose_uncertainty") == pytest.approx(in_gy, rel=0.02)
    assert result.input_hashes["dose"] == staged(dose).instance.sha256
    assert {"error.nii.gz", "error-bound.nii.gz", "qa.json", "histograms.csv"} <= set(result.plain_files)
    core = read_histograms(result)[1]
    low, nominal, high = (curve["measurements"][2]["value"] for curve in (core["band"][0], core, core["band"][1]))
    true_mean_gy = 30 + 0.4 * 6 + 0.1 * -3
    assert (core["name"], nominal) == ("Core", pytest.approx(true_mean_gy + 0.1 * 7, abs=0.1))
    assert low < true_mean_gy < high

    client.force_login(site.reviewer)
    page = client.get(f"/registrations/{registration.id}/").text
    assert all(text in page for text in ("Go to place 1", "Beyond tolerance", f"{low:.1f} – {high:.1f}"))
    assert "has no QA" not in page


def test_the_profile_the_requests_accuracy_and_the_calibration_set_the_limits(site, tmp_path, monkeypatch):
    fixed, moving = two_scans(tmp_path)
    first = registered(site, fixed, moving)
    stricter = {"tolerances": Tolerances(error_mm=2, dice=0.95), "reason": "Audit", "supersedes": 0}
    change_tolerances(user=site.admin, department=site.department, **stricter)
    calibrations = {(site.department.id, "CT", "CT"): Calibration("CT", 4, OperatingPoint("ssim", 0.7))}
    monkeypatch.setattr("isowarp_workers.judging.active_calibration", lambda *key: calibrations[key])
    guidance = Guidance(
        check_structures=[(fixed.structure(), moving.structure())], error_structures=[fixed.structure("Core")]
    )
    pair = {"user": site.uploader, "reg": first.imported_from, "fixed": fixed.volume, "moving": moving.volume}
    result = finished(import_registration(**pair, guidance=guidance, intended_use="dose", accuracy_mm=1.5)).result
    limits = {one["name"]: one["limit"] for one in result.measurements}
    assert [limits[name] for name in ("estimate", "estimate:Core", "dice:Ball", "calibration")] == [1.5, 1.5, 0.95, 0.7]
    assert result.versions == {"tolerances": "version 1", "calibration": "CT calibration version 4"}
    assert (result.intended_use, first.result.versions) == ("dose", {"tolerances": "built-in"})
    # With no second opinion nothing is verified, however well the images match.
    assert (result.proposed_verdict, at_the_centre(result, "error")) == ("review", np.inf)


def test_a_reg_that_leaves_the_images_apart_is_still_put_up_for_review(site, tmp_path):
    result = registered(site, *two_scans(tmp_path), transform=off_by(500)).result
    assert result.proposed_verdict != "pass"
    assert any("do not overlap" in reason for reason in result.proposal_reasons)
    assert np.isnan(at_the_centre(result, "warped"))


def test_a_result_without_qa_opens_and_says_so(site, client):
    client.force_login(site.reviewer)
    page = client.get(f"/registrations/{finish(add_queued(site, add_patient(site))).id}/").text
    assert ("This result has no QA" in page, "Run again" in page, "tool-landmarks" in page) == (True, True, False)
