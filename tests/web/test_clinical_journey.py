"""Contours and dose in a browser, from a registration to a planning system. The jobs run in this process."""

import zipfile
from dataclasses import replace
from functools import partial

import pydicom
import pytest
from playwright.sync_api import expect
from pynetdicom import AE, StoragePresentationContexts, evt

from isowarp.io import rt
from isowarp_platform.network.services import add_destination
from tests.support.platform import run_queued_jobs
from tests.support.platform_rt import SHIFT_MM, ramp_gy, registered, two_scans
from tests.support.viewer_page import Viewer

MARKUP = '<a href="/x">B</a><b>&amp;%{x}'


@pytest.fixture
def received(committed_site):
    """The objects that reach the department's destination, which is a receiver of this test's own."""
    objects = []
    application = AE("PLANNING")
    application.supported_contexts = StoragePresentationContexts
    handlers = [(evt.EVT_C_STORE, lambda event: objects.append(event.dataset) or 0)]
    server = application.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers)
    host, port = server.server_address
    add_destination(
        user=None, department=committed_site.department, name="Planning", ae_title="PLANNING", host=host, port=port
    )
    yield objects
    server.shutdown()


def write_with_markup(structures, *arguments, **options):
    rt.write_structures([replace(structures[0], name=MARKUP)], *arguments, **options)


def test_contours_dose_histogram_accept_download_and_send(committed_site, visit, received, tmp_path):
    fixed, moving = two_scans(tmp_path)
    dose = moving.dose(moving.plan(moving.structures()))
    registration = registered(committed_site, fixed, moving, dose)
    committed_site.upload(fixed.structures(write_with_markup))
    page = visit("reviewer", f"/registrations/{registration.id}/")
    button, tab = partial(page.get_by_role, "button", exact=True), partial(page.get_by_role, "tab")

    def run(label):
        button(name=label).click()
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()
        run_queued_jobs()

    def download():
        with page.expect_download() as started:
            button(name="Download as DICOM").click()
        return started.value

    def accept():
        page.get_by_label("Accuracy level").select_option("1")
        for reason in page.get_by_label("Reason for accepting").all():
            reason.fill("The shift is known.")
        button(name="Accept").click()
        expect(page.locator("#state")).to_have_text("Accepted")

    page.get_by_role("link", name="Propagate structures").click()
    button(name="None").click()
    page.get_by_label("Core").check()
    run("Propagate")
    Viewer(page)
    tab(name="Structures").click()
    ticked = page.locator("#structures li:has(:checked)")
    expect(ticked).to_contain_text(["Core", "Core"])
    expect(page.locator("[data-dashed]").locator("li:has(:checked)")).to_have_count(1)
    expect(button(name="Accept")).to_be_disabled()
    expect(page.locator("#deciding")).to_contain_text("another reviewer must accept it")
    admin = visit("admin", "/review-policy/")
    admin.get_by_label("Allow self-review").check()
    admin.keyboard.press("Enter")
    expect(admin.get_by_role("status")).to_contain_text("is saved")
    page = visit("reviewer", page.url)
    button, tab = partial(page.get_by_role, "button", exact=True), partial(page.get_by_role, "tab")
    expect(page.locator("#deciding")).to_contain_text("must be accepted first")
    tab(name="Export").click()
    expect(page.get_by_text("accepted for a clinical use can be sent.")).to_be_visible()
    page.get_by_label("Reason for the download").fill("For a second opinion")
    with zipfile.ZipFile(download().path()) as archive:
        assert [name.split("-", 2)[2] for name in archive.namelist()] == [
            "unreviewed-segmentation.dcm",
            "unreviewed-structures.dcm",
        ]
    expect(page.get_by_role("list", name="DICOM downloads")).to_contain_text("For a second opinion")
    page.get_by_role("link", name="Registration: Imported").click()
    accept()

    page.get_by_role("link", name="Warp dose").click()
    page.get_by_label("Add ").check()
    page.get_by_label("Fractions in").fill("5")
    page.get_by_label("Fractions to count").fill("1-2")
    run("Accumulate")
    viewer = Viewer(page)
    tab(name="Structures, dose").click()
    button(name=f"Go to {MARKUP}").click()
    viewer.settle()
    position = page.locator("[data-readout=position]").inner_text().replace("−", "-").removesuffix(" mm")
    viewer.reads(dose=f"{0.4 * ramp_gy(SHIFT_MM + [float(part) for part in position.split(',')]):.2f} Gy")

    tab(name="Histograms").click()
    expect(page.locator(".chart .legendtext")).to_have_text([MARKUP])
    expect(page.get_by_role("rowheader")).to_have_text([MARKUP])
    mean_gy = page.get_by_role("table", name="Dose figures").get_by_role("cell").nth(2).inner_text()
    assert float(mean_gy) == pytest.approx(0.4 * ramp_gy(SHIFT_MM), rel=0.01)
    curve = page.locator(".chart .scatterlayer .js-line").bounding_box()
    page.mouse.move(curve["x"] + 0.86 * curve["width"], curve["y"] + curve["height"] / 2)
    expect(page.locator(".chart .hovertext")).to_contain_text(MARKUP)
    assert page.locator("#histograms :is(a[href], b)").count() == 0
    page.get_by_role("checkbox", name=MARKUP).uncheck()
    expect(page.get_by_text("Tick a structure")).to_be_visible()

    accept()
    tab(name="Export").click()
    downloaded = pydicom.dcmread(download().path())
    run("Send")
    expect(page.locator("#sendings")).to_contain_text("RT Dose to PLANNING at 127.0.0.1")
    expect(page.locator("#sendings .badge")).to_have_text("Sent")
    assert [(one.SOPInstanceUID, one.PixelData) for one in received] == [
        (downloaded.SOPInstanceUID, downloaded.PixelData)
    ]

    page.get_by_role("link", name="Worklist").click()
    expect(page.get_by_role("region", name="Awaiting review")).to_contain_text("Propagated structures")
    expect(page.get_by_role("region", name="Decided").locator("tbody tr")).to_contain_text(
        ["Accumulated dose", "Registration"]
    )

    page.goto(f"/registrations/{registration.id}/")
    page.get_by_text("Supersede or withdraw").click()
    page.get_by_label("Comment", exact=True).fill(MARKUP)
    button(name="Withdraw").click()
    expect(page.get_by_role("region", name="Decisions")).to_contain_text(MARKUP)
    page.get_by_role("link", name="See what to recall").click()
    expect(page.get_by_role("region", name="Copies")).to_contain_text("Planning (PLANNING at 127.0.0.1")
    expect(page.get_by_role("region", name="Derived results").locator(".badge")).to_have_text(
        ["Source not accepted"] * 2
    )
    page.get_by_role("link", name="Worklist").click()
    expect(page.get_by_text("Nothing awaits review")).to_be_visible()
    expect(page.get_by_role("region", name="Flagged")).to_contain_text("Accumulated dose")
