"""Contours and dose in the viewer, judged by where their pixels fall."""

import json
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation

from isowarp.geometry import Grid, Image
from isowarp.geometry.dose import Dose
from isowarp.geometry.structures import Structure
from isowarp.geometry.tracing import trace
from tests.support.reviewable import add_dose, add_patient, add_structures, add_volume
from tests.support.viewer_page import Viewer

# An 80 mm cube in sagittal slices, so that the contours' planes are none of the image's own.
GRID = Grid((41, 41, 41), (80 / 41,) * 3, np.array((1, -1, 1)) * 40 * 40 / 41, ((-1, 0, 0), (0, 1, 0), (0, 0, -1)))
CENTRE_MM, OUTER_MM, INNER_MM = np.array([6.0, -4, 3]), 24, 12
# For each plane, the LPS directions to the right and downwards.
PLANES = {"Axial": [(1, 0, 0), (0, 1, 0)], "Coronal": [(1, 0, 0), (0, 0, -1)], "Sagittal": [(0, 1, 0), (0, 0, -1)]}
COLOURED = """(canvas, channel) => {
    const {width, height} = canvas, {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
    const scale = 80 / 0.96 / Math.min(width, height), places = [];
    for (let i = 0; i < width * height; i++) {
        if (data[4 * i + channel] - data[4 * i + (channel + 1) % 3] < 150) continue;
        places.push([(i % width + 0.5 - width / 2) * scale, (Math.floor(i / width) + 0.5 - height / 2) * scale]);
    }
    return JSON.stringify(places);
}"""
RED, GREEN, BLUE = range(3)


def coloured_mm(viewer, plane, channel):
    """The LPS position of each pixel in a primary colour, for planes through the origin."""
    viewer.settle()
    places = json.loads(viewer.pane(plane).locator(".voxels").evaluate(COLOURED, channel))
    return np.reshape(places, (-1, 2)) @ PLANES[plane]


def shell(name, colour, rotation):
    """A hollow ball, drawn on planes 1 mm apart."""
    grid = Grid((56, 56, 56), direction=rotation.as_matrix())
    grid = replace(grid, origin=CENTRE_MM - grid.centre)
    radii = np.linalg.norm(grid.points() - CENTRE_MM, axis=-1)
    return replace(
        trace(name, np.clip(0.5 + np.minimum(OUTER_MM - radii, radii - INNER_MM), 0, 1), grid), colour=colour
    )


@pytest.fixture
def volume(committed_site):
    return add_volume(add_patient(committed_site), Image(np.full(GRID.shape, -1000), GRID, "CT"))


def test_contours_follow_a_hollow_ball_in_every_plane_whatever_planes_it_was_drawn_on(volume, visit):
    axial = shell("Axial ball", (255, 0, 0), Rotation.from_euler("y", 90, degrees=True))
    oblique = shell("Oblique ball", (0, 255, 0), Rotation.from_euler("xyz", (20, 35, 50), degrees=True))
    marker = Structure("Marker", points_mm=np.array([[-30.0, 30, 0]]), colour=(0, 0, 255))
    add_structures(volume, [axial, oblique, marker])
    viewer = Viewer(page := visit("auditor", f"/volumes/{volume.id}/"))
    for name, channel in {"Oblique ball": GREEN, "Axial ball": RED}.items():
        for plane, axes in PLANES.items():
            offsets = coloured_mm(viewer, plane, channel) - CENTRE_MM
            radii, (right, down) = np.linalg.norm(offsets, axis=1), np.array(axes) @ offsets.T
            on_surface = [np.abs(radii - radius) < 0.8 for radius in (OUTER_MM, INNER_MM)]
            assert np.any(on_surface, axis=0).all(), (name, plane)
            for surface in on_surface:
                assert len(set(np.degrees(np.arctan2(down, right))[surface] // 10)) >= 36, (name, plane)
        page.get_by_role("checkbox", name=name).uncheck()
        assert not len(coloured_mm(viewer, "Coronal", channel))

    assert coloured_mm(viewer, "Axial", BLUE).mean(axis=0) == pytest.approx((-30, 30, 0), abs=0.3)
    assert not len(coloured_mm(viewer, "Coronal", BLUE))
    page.get_by_role("button", name="Go to Marker").click()
    viewer.reads(position="−29.3, 29.3, 0.0 mm")
    assert len(coloured_mm(viewer, "Coronal", BLUE))
    viewer.press("s")
    assert not len(coloured_mm(viewer, "Coronal", BLUE))


def test_dose_is_washed_outlined_and_read_out_and_unknown_is_not_zero(volume, visit):
    grid = Grid((21, 11, 21), (4, 4, 4), (-40, -40, -40))
    add_dose(volume, Dose(Image(np.maximum(grid.points()[..., 0], 0), grid)))
    viewer = Viewer(page := visit("auditor", f"/volumes/{volume.id}/"))
    viewer.press("d")
    expect(page.locator(".dose-legend")).to_contain_text("Dose, Gy")
    page.get_by_label("Isodose levels").fill("")
    red, _, blue, _ = viewer.pixel(38, -20)
    assert red > 90 > 20 > blue
    assert viewer.pixel(-20, -20) == [0, 0, 0, 255]
    assert max(viewer.pixel(-20 + step / 7, 20)[2] for step in range(14)) > 30, "unknown dose is hatched"
    for place, text in {(19.5, -20): "19.51 Gy", (-20, -20): "0.000 Gy", (20, 20): "unknown"}.items():
        viewer.point(*place)
        viewer.reads(dose=text)

    page.get_by_label("Colour wash").uncheck()
    page.get_by_label("Dose at the top").fill("25")
    page.get_by_label("Isodose levels").fill("25")
    line = coloured_mm(viewer, "Axial", RED)
    assert line[:, 0] == pytest.approx(25, abs=0.2)
    assert (line[:, 1].min(), line[:, 1].max()) == pytest.approx((-39, 2), abs=0.5)
    page.get_by_label("Isodose levels").fill("1,5")
    expect(page.get_by_label("Isodose levels")).to_have_attribute("aria-invalid", "true")


def test_contours_that_cannot_be_fetched_are_unticked_with_the_cause(volume, visit, console_errors):
    uploaded = add_structures(volume, [Structure("Marker", points_mm=np.zeros((1, 3)))])
    (uploaded.viewer_folder / "contours.json").unlink()
    page = visit("auditor", f"/volumes/{volume.id}/")
    expect(page.get_by_text("could not send the contours (error 404)")).to_be_visible()
    expect(page.get_by_role("checkbox", name="Marker")).not_to_be_checked()
    assert len(console_errors) == 1
    console_errors.clear()
