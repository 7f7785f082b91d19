from playwright.sync_api import expect

from isowarp_platform.calibrations.selectors import active_calibration
from tests.support.studies import THRESHOLDS, stored_study


def test_an_admin_sees_the_charts_and_activates_a_point(committed_site, visit):
    page = visit("admin", f"/calibration-studies/{stored_study(committed_site).id}/")
    expect(page.get_by_role("figure", name="ROC curves")).to_contain_text("Mean SSIM: 0.90 (0.80–0.95)")
    predictions = page.get_by_role("figure", name="Predicted against true error")
    predictions.scroll_into_view_if_needed()
    expect(predictions.locator(".point")).to_have_count(2)

    page.get_by_label("Mean SSIM ≥ 0.600").check()
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Activate").click()
    expect(page.get_by_text("CT calibration version 1 is active.")).to_be_visible()
    assert active_calibration(committed_site.department.id, "CT", "CT").operating_point.threshold == THRESHOLDS[90]

    page.get_by_role("button", name="Switch off").click()
    expect(page.get_by_text("is switched off.")).to_be_visible()
    assert active_calibration(committed_site.department.id, "CT", "CT") is None
