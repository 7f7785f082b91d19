"""The product's main job in a real browser, on a real planning CT and CBCT, against the real server and worker."""

import re

import pypdf
from playwright.sync_api import expect

from tests.support.viewer_page import Viewer

COMMENT = "Looked at in all three planes."
JOB_TIMEOUT_MS = 300_000
BRIGHT_SHARE = """canvas => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return pixels.filter((value, i) => i % 4 === 1 && value > 60).length / (pixels.length / 4);
}"""


def test_upload_register_review_accept_and_audit(vendor_set, server, new_page):
    def sign_in(username):
        page = new_page(server.url)
        page.goto("/")
        page.get_by_label("Username").fill(username)
        page.get_by_label("Password").fill(server.password)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Worklist")).to_be_visible()
        page.wait_for_load_state()  # Its keys work once its script has come.
        return page

    uploader = sign_in("uploader")
    uploader.get_by_role("link", name="Upload images").click()
    with uploader.expect_file_chooser() as chooser:
        uploader.get_by_role("button", name="Choose a folder").click()
    chooser.value.set_files(vendor_set("pancreas-ct-cbct"))
    expect(uploader.locator("#taken")).to_have_text("186", timeout=JOB_TIMEOUT_MS)
    private = {uploader.url}
    uploader.get_by_role("link", name="New registration").click()
    private.add(uploader.url)
    patient_link = uploader.get_by_role("main").get_by_role("link").first
    patient_name = patient_link.inner_text()
    private.add(patient_link.get_attribute("href"))
    uploader.get_by_role("radio", name="Fixed: CT").check()
    uploader.get_by_role("radio", name="Moving: CBCT").check()
    uploader.get_by_label("Intended use").select_option("Contouring")
    uploader.get_by_label("Accuracy needed").fill("3")
    uploader.keyboard.press("Enter")
    expect(uploader.get_by_role("progressbar")).to_be_visible()
    expect(uploader.locator("#state, #progress .cause")).to_have_text("Awaiting review", timeout=JOB_TIMEOUT_MS)

    reviewer = sign_in("reviewer")
    reviewer.on(
        "request", lambda request: re.search("/(results|registrations)/", request.url) and private.add(request.url)
    )
    expect(reviewer.get_by_role("link", name="Notices")).to_contain_text("1")
    reviewer.keyboard.press("j")
    viewer = Viewer(reviewer)
    expect(reviewer.get_by_role("region", name="Proposal")).to_contain_text(
        re.compile("proposes.*Contouring.*3 mm", re.S)
    )
    for key in "12":
        viewer.press(key)
        assert all(canvas.evaluate(BRIGHT_SHARE) > 0.02 for canvas in reviewer.locator(".voxels").all())
    # It opens on the worst place, which may lie at the edge of the CBCT.
    expect(reviewer.locator("[data-readout=fixed]")).to_have_text(re.compile(r"^−?[\d.]+ HU$"))
    reviewer.get_by_role("tab", name="Export").click()
    with reviewer.expect_download() as download:
        reviewer.get_by_role("link", name="field.nii.gz").click()
    assert "unreviewed" in download.value.suggested_filename
    private.add(download.value.url)
    reviewer.get_by_label("Accuracy level").select_option("1")
    for reason in reviewer.get_by_label("Reason for accepting").all():
        reason.fill("The error lies in the bowel gas.")
    reviewer.get_by_label("Comment").fill(COMMENT)
    reviewer.get_by_role("button", name="Accept").click()
    expect(reviewer.locator("#state")).to_have_text("Accepted")

    uploader.get_by_role("link", name="Notices").click()
    uploader.get_by_role("link", name="Registration: accepted").click()
    uploader.get_by_role("tab", name="Export").click()
    expect(uploader.get_by_label("Download for").locator("option")).to_have_text(["Contouring"])
    for control in (
        uploader.get_by_role("button", name="Download as DICOM"),
        uploader.get_by_role("link", name="PDF report"),
    ):
        with uploader.expect_download() as download:
            control.click()
        assert "accepted-for-contouring" in download.value.suggested_filename
    report = " ".join(page.extract_text() for page in pypdf.PdfReader(download.value.path()).pages)
    assert [words for words in (patient_name, COMMENT, "Estimated error", "Tolerance") if words not in report] == []
    private.add(download.value.url)

    admin = sign_in("admin")
    admin.get_by_role("button", name="Settings").click()
    admin.get_by_role("link", name="Protocols").click()
    admin.get_by_role("link", name="New protocol").click()
    admin.get_by_label("Propagate contours").press("Space")
    admin.get_by_label("Name", exact=True).fill("Daily CBCT")
    admin.keyboard.press("Enter")
    expect(admin.get_by_role("region", name="Protocols")).to_contain_text("All structures")
    admin.get_by_role("link", name="Audit").click()
    admin.get_by_label("Event").select_option("Result accepted")
    expect(admin.locator("tbody tr")).to_have_count(1)
    for text in ("Result accepted", "reviewer", patient_name, COMMENT):
        expect(admin.locator("tbody tr")).to_contain_text(text)

    registration = server.api("reviewer", "GET", "/registrations")["items"][0]
    result = server.api("reviewer", "GET", "/results")["items"][0]
    volume = registration["fixed_id"]
    private |= {f"/api/registrations/{registration['id']}", f"/api/patients/{result['patient_id']}"}
    private |= {f"/api/results/{result['id']}{rest}" for rest in ("", "/decisions", "/files/field.nii.gz")}
    private |= {f"/volumes/{volume}/{rest}" for rest in ("", "slice/?channels=fixed&axis=0&index=0")}
    assert any("/results/" in address and "/slice/" in address for address in private)
    outsider = sign_in("outsider")
    for address in private:
        assert (admin.request.get(address).status, outsider.request.get(address).status) == (200, 404), address
    for name in ("Patients", "Results", "Sendings", "Audit", "Worklist"):
        outsider.get_by_role("navigation", name="Main").get_by_role("link", name=name).click()
        expect(outsider.get_by_role("main")).not_to_contain_text(patient_name)

    reviewer.get_by_role("button", name="reviewer").click()
    reviewer.get_by_role("button", name="Sign out").click()
    expect(reviewer.get_by_role("heading", name="Sign in")).to_be_visible()
    reviewer.wait_for_load_state()
    reviewer.go_back()
    expect(reviewer.get_by_role("heading", name="Sign in")).to_be_visible()
