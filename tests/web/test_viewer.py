"""The viewer, judged by the pixels on its canvases and the text beside them."""

import numpy as np
import pytest
from playwright.sync_api import expect

from isowarp.geometry import Grid, Image
from isowarp_platform.viewing import ssim_map
from tests.support.reviewable import add_patient, add_queued, add_volume, finish
from tests.support.viewer_page import Viewer

# An 80 mm cube around the origin, scanned in sagittal slices with two axes reversed.
GRID = Grid((20, 40, 80), (4, 2, 1), (38, -39, 39.5), ((-1, 0, 0), (0, 1, 0), (0, 0, -1)))
X, Y, Z = np.moveaxis(GRID.points(), -1, 0)
LEFT_ANTERIOR_SUPERIOR = (X > 0) & (Y < 0) & (Z > 0)
# Grey levels under the soft-tissue window, which spans -160 to 240 HU.
FIXED, MOVING, BEFORE = 38, 191, 128
NOTHING = [0, 0, 0, 0]


def grey(shade):
    return pytest.approx([shade, shade, shade, 255], abs=1)


@pytest.fixture
def review(committed_site, visit):
    def open_review(modality="CT", heat_maps=(), **options):
        images = {
            "fixed": Image(np.full(GRID.shape, -100), GRID, "CT"),
            "before": Image(np.full(GRID.shape, 40), GRID, modality),
            "warped": Image(np.full(GRID.shape, 140.25), GRID, modality, scanned=Y < 30),
        }
        queued = add_queued(committed_site, add_patient(committed_site))
        registration = finish(queued, **images, heat_maps=heat_maps)
        return Viewer(visit("reviewer", f"/registrations/{registration.id}/", **options))

    return open_review


@pytest.fixture
def volume(committed_site, visit):
    def open_volume(image, **options):
        volume = add_volume(add_patient(committed_site), image)
        return Viewer(visit("auditor", f"/volumes/{volume.id}/", **options))

    return open_volume


def test_each_mode_shows_the_pixels_that_it_names(review):
    viewer = review()
    viewer.click(2, 1)
    assert viewer.pixel(-20, -20) == grey((FIXED + MOVING) / 2)
    viewer.page.get_by_label("Blend, or size").fill("0.25")
    assert viewer.pixel(-20, -20) == grey(0.75 * FIXED + 0.25 * MOVING)
    viewer.press("1")
    assert viewer.pixel(-20, -20) == grey(FIXED)
    viewer.press("t")
    assert viewer.pixel(-20, -20) == grey(MOVING)
    assert viewer.pixel(-20, 35) == NOTHING
    viewer.press("4")
    squares = [viewer.pixel(2 + right, 1 + down) for down in (-3, 3) for right in (-3, 3)]
    assert squares == [grey(FIXED), grey(MOVING), grey(MOVING), grey(FIXED)]
    viewer.press("5")
    assert [viewer.pixel(0, -20), viewer.pixel(4, -20), viewer.pixel(20, 35)] == [grey(FIXED), grey(MOVING), NOTHING]
    viewer.page.get_by_role("button", name="Spyglass").click()
    viewer.point(-20, -20)
    assert [viewer.pixel(-22, -22), viewer.pixel(20, 20)] == [grey(MOVING), grey(FIXED)]
    viewer.press("7")
    assert [viewer.pixel(-20, -20), viewer.pixel(-20, 35)] == [grey(128 + (MOVING - FIXED) / 2), NOTHING]
    viewer.press("8")
    assert viewer.pixel(-20, -20) == [MOVING, FIXED, MOVING, 255]
    viewer.reads(fixed="−100 HU", moving="140.3 HU")

    viewer.press("2", "b")
    assert viewer.pixel(-20, -20) == grey(BEFORE)
    viewer.reads(moving="40 HU")
    expect(viewer.pane("Sagittal").get_by_text("Before registration")).to_be_visible()
    viewer.press("b")
    viewer.point(-20, 35)
    viewer.reads(moving="not scanned")


def test_the_planes_are_radiological_linked_and_read_out_true_values(volume):
    viewer = volume(Image(np.where(LEFT_ANTERIOR_SUPERIOR, 1000 + Z, -1000), GRID, "CT"), device_scale_factor=2)
    viewer.click(22, -21)
    viewer.click(22, -20.5, name="Coronal")
    viewer.reads(position="22.0, −21.0, 20.5 mm", fixed="1020.5 HU")
    for name, letters, bright in [("Axial", "APRL", 1), ("Coronal", "SIRL", 1), ("Sagittal", "SIAP", 0)]:
        quarters = [viewer.pixel(right, down, name)[0] for down in (-10, 10) for right in (-10, 10)]
        assert quarters == [255 * (quarter == bright) for quarter in range(4)]
        shown = [viewer.pane(name).locator(f"[data-edge={edge}]") for edge in ("top", "bottom", "left", "right")]
        assert "".join(edge.inner_text() for edge in shown) == letters

    viewer.point(22, -21)
    viewer.page.mouse.wheel(0, 120)
    viewer.reads(position="22.0, −21.0, 19.5 mm", fixed="1019.5 HU")
    viewer.press("PageDown", "PageDown")
    expect(viewer.pane("Axial")).to_contain_text("41 / 80 · z −0.5 mm")
    assert viewer.pixel(10, -10) == grey(0)
    assert viewer.pane("Axial").locator(".voxels").evaluate("c => c.width / c.clientWidth") == 2


def test_zoom_pan_maximise_and_reset(volume):
    viewer = volume(Image(np.where(np.abs(X) < 8, 1000, -1000), GRID, "CT"))
    viewer.click(2, 1)
    assert viewer.pixel(-14, 20) == grey(0)
    viewer.press("+", "+", "+", "+")
    assert viewer.pixel(-14, 20) == viewer.pixel(-14, 20, "Coronal") == grey(255)
    viewer.press("r", "p")
    viewer.drag((0, 0), (25, 0))
    assert [viewer.pixel(-5, 20), viewer.pixel(20, 20)] == [grey(0), grey(255)]
    viewer.pane("Coronal").locator(".voxels").dblclick()
    expect(viewer.pane("Axial")).to_be_hidden()
    viewer.press("r")
    expect(viewer.pane("Axial")).to_be_visible()
    assert [viewer.pixel(-5, 20), viewer.pixel(20, 20)] == [grey(255), grey(0)]


def test_a_single_coronal_slice_fills_the_viewer(volume):
    viewer = volume(Image(np.ones((1, 8, 8)), Grid((1, 8, 8), direction=((0, 1, 0), (0, 0, -1), (1, 0, 0))), "MR"))
    expect(viewer.pane("Coronal")).to_contain_text("1 / 1")
    expect(viewer.pane("Axial")).to_be_hidden()


def test_two_ct_scans_share_a_window_until_they_are_separated(review):
    viewer = review()
    viewer.press("5")
    viewer.page.get_by_label("Window preset").select_option("Lung")
    assert [viewer.pixel(-20, -20), viewer.pixel(20, -20)] == [grey(213), grey(253)]
    viewer.page.get_by_label("Image to window").select_option("Moving image")
    viewer.page.get_by_label("Window level").fill("140")
    assert [viewer.pixel(-20, -20), viewer.pixel(20, -20)] == [grey(213), grey(128)]


def test_dragging_windows_one_modality_and_leaves_the_other(review):
    viewer = review(modality="MR")
    viewer.press("5")
    moving = viewer.pixel(20, -20)
    viewer.drag((0, 0), (0, -10), button="right")
    level, width = (float(viewer.page.get_by_label(f"Window {part}").input_value()) for part in ("level", "width"))
    assert (level < 0, width) == (True, 400)
    assert [viewer.pixel(-20, -20), viewer.pixel(20, -20)] == [grey(((-100 - level) / width + 0.5) * 255), moving]


def test_the_review_opens_on_the_worst_place_of_its_heat_map(review):
    bad = np.linalg.norm(GRID.points() - (-18, 11, -14.5), axis=-1) < 9
    viewer = review(heat_maps=[ssim_map(Image(np.where(bad, 0.125, 1), GRID), Y > -25)])
    viewer.reads(heat="0.125")
    position = viewer.page.locator("[data-readout=position]").inner_text().replace("−", "-").removesuffix(" mm")
    assert np.array(position.split(","), float) == pytest.approx((-18, 11, -14.5), abs=1.5)
    red, green, blue, _ = viewer.pixel(-15, 14)
    assert red > green > blue + 60
    assert viewer.pixel(20, -10) != viewer.pixel(20, -35) == grey((FIXED + MOVING) / 2)
    viewer.click(20, -35)
    viewer.reads(heat="not measured")
    viewer.press("n")
    viewer.reads(heat="0.125")
    viewer.press("h")
    assert viewer.pixel(-15, 14) == grey((FIXED + MOVING) / 2)
    expect(viewer.page.get_by_label("Colour bar")).to_be_hidden()


def test_a_comment_takes_its_own_keys_and_deciding_keeps_the_view(review):
    viewer = review()
    page = viewer.page
    viewer.press("2", "?")
    expect(page.get_by_role("dialog")).to_contain_text("Before or after registration")
    viewer.press("Escape")
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Say in the comment why")).to_be_visible()
    page.get_by_label("Comment").press_sequentially("1 <b>bad</b> rib")
    viewer.press("Tab", "Tab", "Enter")
    expect(page.locator("#state")).to_have_text("Rejected")
    expect(page.get_by_role("region", name="Decisions")).to_contain_text("1 <b>bad</b> rib")
    page.get_by_text("Supersede", exact=True).click()
    page.get_by_label("Accuracy level").select_option("1")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("region", name="Decisions")).to_contain_text("Rejected, superseded")
    assert viewer.pixel(-20, -20) == grey(MOVING)


def test_a_slice_that_cannot_be_fetched_is_never_replaced_by_an_old_one(review):
    viewer = review()
    viewer.page.context.clear_cookies()
    viewer.page.keyboard.press("PageDown")
    expect(viewer.pane("Axial")).to_contain_text("You have been signed out")
    canvas = viewer.pane("Axial").locator(".voxels")
    assert not canvas.evaluate("c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)")
