"""Pages that change without being reloaded."""

from playwright.sync_api import expect

from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.models import Job
from tests.support.reviewable import add_patient, add_queued, finish


def test_the_worklist_follows_a_job_through_failure_retry_and_cancellation(committed_site, visit):
    registration = add_queued(committed_site, add_patient(committed_site))
    Job.objects.filter(id=registration.job_id).update(requested_by=committed_site.reviewer)
    page = visit("reviewer", "/")
    attempt = claim(registration.job_id)
    page.get_by_role("link", name="Phantom, Box").focus()
    attempt.report(0.5, "Aligning")
    expect(page.get_by_role("region", name="In progress")).to_contain_text("Aligning")
    expect(page.get_by_role("link", name="Phantom, Box")).to_be_focused()
    attempt.fail("The images do not overlap.")
    expect(page.get_by_role("region", name="Failed or cancelled")).to_contain_text("The images do not overlap.")
    page.get_by_role("button", name="Retry").click()
    page.get_by_role("button", name="Cancel").click(delay=1200)  # A refresh falls between press and release.
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("region", name="In progress")).to_be_visible()
    finish(registration)
    expect(page.get_by_role("link", name="Review")).to_be_visible()


def test_search_and_paging_keep_names_out_of_addresses_and_notice_a_sign_out(committed_site, visit):
    for number in range(53):
        add_patient(committed_site, f"Phantom^Müller{number}", f"ID-{number}")
    add_patient(committed_site, "Phantom^Other", "X")
    page, addresses = visit("auditor", "/patients/"), []
    page.on("request", lambda request: request.resource_type == "xhr" and addresses.append(request.url))
    page.get_by_label("Search").fill("MÜLLER")
    expect(page.get_by_text("1–50 of 53")).to_be_visible()
    page.get_by_role("button", name="Next").click()
    expect(page.locator("tbody tr")).to_have_count(3)
    page.get_by_label("Search").fill("müller")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1–50 of 53")).to_be_visible()
    assert set(addresses) == {page.url}
    assert page.url.endswith("/patients/")

    page.context.clear_cookies(name="isowarp_session")
    page.get_by_label("Search").fill("other")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
