"""The viewer's tools for judging and correcting a registration, against transforms whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation

from isowarp.geometry import DisplacementField, Grid, Image, apply_matrix
from isowarp.measurement import Measurement
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import rerun_registration
from isowarp_platform.results.models import Proposal
from isowarp_platform.viewing import HeatMap, read_manifest
from tests.support.reviewable import add_patient, add_queued, finish
from tests.support.viewer_page import Viewer

# An 80 mm cube around the origin, scanned in sagittal slices with two axes reversed.
GRID = Grid((40, 80, 80), (2, 1, 1), (39, -39.5, 39.5), ((-1, 0, 0), (0, 1, 0), (0, 0, -1)))
X, Y, Z = np.moveaxis(GRID.points(), -1, 0)
BLACK = Image(np.full(GRID.shape, -1000), GRID, "CT")
SHIFT_MM = np.array([10.0, -6.0, 4.0])
STRETCH = 0.25
"""The transform is the shift, and this much stretching from right to left."""
FIELD = DisplacementField(SHIFT_MM + STRETCH * GRID.points() * (1, 0, 0), GRID)
PLACE_MM = [-19, 10.5, -14.5]


def error_map(peak_mm):
    values = np.where(np.linalg.norm(GRID.points() - PLACE_MM, axis=-1) < 8, peak_mm, 0.5)
    known = {"unverified": X > 20, "places_mm": [PLACE_MM], "tolerance": 3.0}
    return HeatMap("error", "Estimated error", Image(values, GRID), Y > -30, (0, 6), "high", "mm", **known)


def judged(registration, verdict, error_mm):
    place = {"position_mm": PLACE_MM, "error_mm": 2 * error_mm, "bound_mm": 3 * error_mm, "volume_cc": 2.1}
    return finish(
        registration,
        fixed=BLACK,
        before=BLACK,
        warped=replace(BLACK, scanned=Z > -30),
        heat_maps=[error_map(2 * error_mm)],
        transform=FIELD,
        measurements=[
            Measurement("error", "Estimated error", "measured", error_mm, "mm", limit=3),
            Measurement("dice:<b>", "Dice, <b>", "measured", 0.9, limit=0.8, limit_is="least", structure="<b>"),
        ],
        details={"worst_places": [place], "tolerance_mm": 3.0},
        proposal=Proposal(verdict, ["A reason."], error_mm),
    )


@pytest.fixture
def registration(committed_site):
    """The moving image's values give away where they were taken from: 10 x + y + z / 10."""
    moving = Image(10 * X + Y + Z / 10, GRID, "CT")
    return judged(add_queued(committed_site, add_patient(committed_site), BLACK, moving), "fail", 5.0)


@pytest.fixture
def viewer(registration, visit):
    return Viewer(visit("reviewer", f"/registrations/{registration.id}/"))


def numbers(viewer, name):
    viewer.settle()
    text = viewer.page.locator(f"[data-readout={name}]").inner_text()
    return np.array(text.replace("−", "-").rsplit(" ", 1)[0].split(","), float)


def rerun(viewer):
    address = viewer.page.url
    viewer.page.get_by_role("button", name="Run again").click()
    viewer.page.wait_for_url(lambda url: url != address)
    return Registration.objects.get(rerun_of__isnull=False)


def test_the_error_map_marks_what_is_unverified_and_the_list_leads_to_its_worst_place(viewer):
    page = viewer.page
    viewer.reads(heat="10 mm")
    expect(page.locator(".heat-legend")).to_contain_text("tolerance 3")
    figures = page.get_by_role("region", name="Measurements")
    expect(figures.get_by_role("row", name="Estimated error")).to_contain_text("5.00 mm ≤ 3 ✗", use_inner_text=True)
    expect(figures.locator("summary")).to_have_text("<b>Within")
    viewer.click(30, 0)
    viewer.reads(heat="unverified")
    assert (len(viewer.peaks((25, 5), (35, 5))) > 3, viewer.peaks((0, 5), (15, 5))) == (True, [])
    viewer.press("h", "PageDown")
    page.get_by_role("button", name="Go to place 1").click()
    viewer.reads(position="−19.0, 10.5, −14.5 mm", heat="10 mm")


def test_the_grid_and_the_vectors_show_the_deformation_with_or_without_its_rigid_part(viewer):
    viewer.press("h", "g")
    viewer.page.get_by_role("tab", name="Tools").click()
    viewer.page.get_by_label("Spacing of the grid").select_option("Every 20 mm")
    assert np.diff(viewer.peaks((-39, 2), (39, 2))) == pytest.approx([20 / (1 + STRETCH)] * 3, abs=0.4)
    assert np.diff(viewer.peaks((2, -39), (2, 39))) == pytest.approx([20] * 3, abs=0.4)
    viewer.click(-25, 0.5)
    assert numbers(viewer, "vector") == pytest.approx(25 * STRETCH, abs=0.06)
    viewer.press("g", "a")
    viewer.page.get_by_label("With the rigid part").check()
    assert numbers(viewer, "vector") == pytest.approx(np.linalg.norm(SHIFT_MM - (25 * STRETCH, 0, 0)), abs=0.06)
    # The arrow from (11, 10.5) reaches 12.75 mm to the right and 6 mm up, so halfway it crosses this line.
    assert viewer.peaks((12, 7.5), (20, 7.5)) == pytest.approx([11 + 12.75 / 2], abs=0.5)
    viewer.press("b")
    assert viewer.peaks((12, 7.5), (20, 7.5)) == []


def test_the_ruler_measures_by_mouse_within_a_slice_and_by_keyboard_across_slices(viewer):
    viewer.press("u")
    viewer.drag((-10, -20), (20, 20))
    assert numbers(viewer, "ruler") == pytest.approx(50, abs=0.3)
    viewer.press("i", "Shift+ArrowRight", "Shift+ArrowRight", "ArrowDown", "ArrowDown", "ArrowDown", "i")
    viewer.reads(ruler="5.0 mm")
    viewer.press("Delete")
    assert numbers(viewer, "ruler") == pytest.approx(50, abs=0.3)


def test_landmarks_get_their_error_at_once_and_guide_a_rerun(viewer, registration):
    page, pairs = viewer.page, viewer.page.get_by_role("region", name="Landmark pairs")
    viewer.press("m", "i")
    expect(page.get_by_role("button", name="Moving", exact=True)).to_have_attribute("aria-pressed", "true")
    viewer.press("Shift+ArrowRight", "Shift+ArrowRight", "i")
    expect(pairs.get_by_role("row")).to_contain_text(["✗ 5.0 mm"])
    for right_mm in (0, 20):
        viewer.click(right_mm, -10, name="Coronal")
        viewer.click(right_mm, -8, name="Coronal")
    expect(pairs.get_by_role("row")).to_have_count(3)
    viewer.click(0, 0, name="Coronal")
    viewer.click(0, 35, name="Coronal")
    expect(pairs.get_by_role("alert")).to_have_text("That point is outside the moving scan.")
    page.reload()
    page.get_by_role("tab", name="Tools").click()
    pairs.get_by_role("button", name="Remove pair 2").click()
    expect(pairs.get_by_role("status")).to_contain_text("largest 5.0 mm")

    rows = np.array(rerun(viewer).guidance["landmarks"])
    seen_mm = np.array([(-15, 10.5, -14.5), (20, 10.5, 8)])
    assert rows[:, :3] == pytest.approx(np.array([PLACE_MM, (20, 10.5, 10)]), abs=0.4)
    assert rows[:, 3:] == pytest.approx(seen_mm * (1 + STRETCH, 1, 1) + SHIFT_MM, abs=0.5)
    assert rows[0, 3:] == pytest.approx(seen_mm[0] * (1 + STRETCH, 1, 1) + SHIFT_MM, abs=1e-3)


def test_an_alignment_by_hand_is_previewed_as_it_is_sent_and_a_refusal_keeps_it(viewer, registration):
    page = viewer.page

    def shown_from(point_mm):
        return pytest.approx(point_mm @ (10, 1, 0.1), abs=0.06)

    viewer.press("o")
    expect(viewer.pane("Coronal")).to_contain_text("Aligned by hand: not the result")
    assert numbers(viewer, "moving") == shown_from(PLACE_MM + SHIFT_MM)
    viewer.drag((0, 0), (8, 0))
    assert float(page.get_by_label("Shift to the left").input_value()) == pytest.approx(8, abs=0.3)
    page.get_by_label("Shift to the left").fill("8")
    page.get_by_label("Turn about the superior").fill("89")
    page.get_by_label("Turn about the superior").blur()
    viewer.press("]", "]", "Shift+ArrowUp")
    # The picture has turned clockwise about the middle of the overlap, and then moved left and forwards.
    scene, turn = read_manifest(registration.result.viewer_folder), Rotation.from_euler("z", 90, degrees=True)
    pivot_mm = apply_matrix(np.array(scene["index_to_patient"]), scene["start"])
    expected_mm = turn.inv().apply(numbers(viewer, "position") - (8, -0.5, 0) - pivot_mm) + pivot_mm + SHIFT_MM
    assert numbers(viewer, "moving") == shown_from(expected_mm)
    position_mm = numbers(viewer, "position")

    type(registration.moving).objects.update(state="superseded")
    page.get_by_role("button", name="Run again").click()
    expect(page.get_by_role("region", name="Run again")).to_contain_text("has been superseded")
    type(registration.moving).objects.update(state="ready")
    assert apply_matrix(np.array(rerun(viewer).guidance["initial"]), position_mm) == pytest.approx(
        expected_mm, abs=0.01
    )


def test_two_registrations_are_compared_in_linked_views(committed_site, registration, visit):
    second = judged(rerun_registration(user=committed_site.reviewer, earlier=registration), "pass", 1.0)
    page = visit("auditor", f"/registrations/{second.id}/")
    page.get_by_role("tab", name="Tools").click()
    page.get_by_role("region", name="Other registrations").get_by_role("link", name="Compare").click()
    page.wait_for_url("**/compare/**")
    viewer = Viewer(page)
    viewer.reads(heat=["2 mm", "10 mm"])
    expect(page.get_by_role("row", name="Estimated error")).to_contain_text("1.00 mm 5.00 mm ✗", use_inner_text=True)
    viewer.click(31, 0.5, name="Axial B")
    viewer.press("ArrowDown", "f")
    expect(viewer.pane("Axial A")).to_contain_text("z −15.5 mm")
    expect(viewer.pane("Coronal B")).to_be_hidden()
    page.mouse.move(0, 0)
    viewer.reads(position=["31.0, 0.5, −15.5 mm"] * 2, heat=["unverified"] * 2)
