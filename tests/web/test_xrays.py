"""From uploaded RT Images to a nudged re-run and an accepted correction, in a browser."""

import io
import json

import numpy as np
import pydicom
import pytest
from playwright.sync_api import expect

from isowarp.geometry import apply_matrix
from isowarp.geometry.structures import StructureSet
from isowarp.io import rt
from isowarp_platform.patients.models import Patient
from isowarp_platform.reviews.services import decide
from isowarp_platform.xrays.models import Location
from tests.support.platform import run_queued_jobs
from tests.support.shapes import sphere
from tests.support.xrays import ISOCENTRE_MM, TRUE, write_fraction

DRAWN = "() => document.querySelector('canvas').toDataURL()"


def test_xrays_are_aligned_inspected_nudged_and_accepted(committed_site, visit, client, tmp_path):
    site, case = committed_site, write_fraction(tmp_path / "case")
    target = sphere(20, ISOCENTRE_MM, name="<b>PTV</b>")
    rt.write_structures(StructureSet((target,)), case.ct, case.folder / "structures.dcm")
    site.upload(case.folder)
    page = visit("uploader", f"/patients/{Patient.objects.get().id}/")
    page.get_by_role("link", name="Align to X-rays").click()
    page.get_by_label("<b>PTV</b>", exact=True).check()
    page.get_by_role("button", name="Align", exact=True).click()
    page.wait_for_url("**/locations/*/")
    run_queued_jobs()
    expect(page.get_by_text("After: the CT where it was found.")).to_be_visible()
    expect(page.get_by_role("region", name="Couch correction")).to_contain_text("Longitudinal")
    plates = [plate.locator("[data-edge]").all_inner_texts() for plate in page.locator(".plates figure").all()]
    assert sorted(plates) == [["S", "I", "A", "P"], ["S", "I", "R", "L"]], "gantry 90° and 0°: top, bottom, left, right"
    expect(page.locator(".key")).to_have_text("<b>PTV</b>")

    first = Location.objects.get()
    manifest = json.loads((first.result.viewer_folder / "fusion.json").read_text())
    view = manifest["views"][0]
    outline, centre = np.vstack(view["outlines"]["after"][0]), view["camera"] @ TRUE @ (*ISOCENTRE_MM, 1)
    assert (outline.min(0) + outline.max(0)) / 2 == pytest.approx(centre[:2] / centre[2], abs=6)
    pictures = {page.evaluate(DRAWN)}
    for name in ("Blend", "Checkerboard", "DRR", "Before"):
        page.get_by_role("button", name=name, exact=True).click()
        pictures.add(page.evaluate(DRAWN))
    assert len(pictures) == 5

    # In the frontal view, the patient's left is on the right and their head is up.
    page.get_by_role("button", name="After", exact=True).click()
    page.get_by_role("button", name="Shift", exact=True).click()
    frontal = page.locator("figure", has_text="gantry 0°").locator("canvas")
    frontal.drag_to(frontal, source_position={"x": 200, "y": 200}, target_position={"x": 208, "y": 196})
    nudge = [float(field.input_value()) for field in page.locator(".six input").all()]
    assert nudge[0] > 2
    assert nudge[1:] == pytest.approx([0, nudge[0] / 2, 0, 0, 0], abs=0.05)
    with page.expect_navigation():
        page.get_by_role("button", name="Run again").click()
    second = Location.objects.get(previous=first)
    starts = [apply_matrix(np.array(matrix), ISOCENTRE_MM) for matrix in (second.start, first.result.details["matrix"])]
    assert starts[0] - starts[1] == pytest.approx(nudge[:3])

    decide(user=site.reviewer, result=first.result, verdict="accepted")
    answer = client.get(f"/api/locations/{first.id}").json()
    assert (answer["state"], answer["pose"]["verdict"]) == ("accepted", "pass")
    assert [axis["value"] for axis in answer["pose"]["couch"]] == pytest.approx([-6, -9, -4, -2, -2.5, -1.5], abs=0.6)
    exported = client.post(f"/results/{first.result.id}/dicom/")
    assert pydicom.dcmread(io.BytesIO(exported.getvalue())).SeriesDescription == "Isowarp X-ray alignment"
    assert client.get(f"/results/{first.result.id}/report.pdf").getvalue().startswith(b"%PDF")
