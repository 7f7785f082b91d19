"""The reviewer's form in a browser, by keyboard alone."""

from playwright.sync_api import expect

from isowarp_platform.results.models import Result
from isowarp_platform.reviews.services import set_policy
from tests.support.deciding import rule
from tests.support.platform import add_user
from tests.support.reviewable import add_patient, add_queued, finish
from tests.support.viewer_page import Viewer


def test_override_by_structure_comment_and_second_signature_by_keyboard(committed_site, visit):
    site = committed_site
    set_policy(user=None, department=site.department, self_review=False, second_signature="always")
    first, second = (finish(add_queued(site, add_patient(site, name))).result for name in ("First", "Second"))
    Result.objects.filter(id=first.id).update(proposed_verdict="fail", parts=["<b>Lung</b>", "Heart"])
    rule(site, second, "accepted", user=add_user(site.department, "colleague", "reviewer"), level=0)
    page = visit("reviewer", "/")
    press, write = page.keyboard.press, page.keyboard.type
    press("j")
    Viewer(page)  # Chromium drops keys until a page is drawn
    page.get_by_label("<b>Lung</b>").press("Space")
    expect(page.get_by_label("<b>Lung</b>")).not_to_be_checked()
    page.get_by_label("New note").focus()
    write("just a note")
    press("Tab")
    press("Enter")
    expect(page.get_by_role("region", name="Discussion").locator("li")).to_contain_text("just a note")
    page.get_by_role("button", name="Accept").press("Enter")
    expect(page.get_by_role("alert").filter(has_text="Choose the accuracy level.")).to_be_visible()
    page.get_by_label("Accuracy level").focus()
    for key in (*["ArrowDown"] * 3, "Tab", "Tab", "Space", "Tab", "Tab"):
        press(key)
    write("Far from the target.")
    for key in ("Tab", "Tab", "Enter"):
        press(key)
    expect(page.locator("#state")).to_have_text("Awaiting second signature")
    decision = first.decisions.get()
    assert (decision.level, decision.uses) == (2, ["viewing", "contouring", "positioning"])
    assert (decision.rejected_parts, decision.override_reason) == (["<b>Lung</b>"], "Far from the target.")
    with page.expect_navigation():
        press("j")
    Viewer(page)
    page.get_by_role("button", name="Give the second signature").press("Enter")
    expect(page.locator("#state")).to_have_text("Accepted")
    press("j")
    expect(page.get_by_role("status")).to_contain_text("No other case")
