"""From an upload to a reviewed result, through the forms."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from playwright.sync_api import expect

import isowarp
from isowarp import phantoms
from isowarp.geometry.tracing import trace
from isowarp.io import dicom, rt
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.motion.models import Breathing, Tracking
from isowarp_platform.patients.models import Patient
from isowarp_platform.results.exporting import download_dicom
from isowarp_platform.reviews.services import decide
from tests.support import cine, torso
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import write_scan
from tests.support.platform_motion import stage_small_cine, trained_model


def draw(name, mask, files):
    image = dicom.scan_files(files).volumes[0]
    rt.write_structures([trace(name, mask, image.grid)], image, files[0].with_name("drawn.dcm"))


def test_a_dicom_cine_is_tracked_and_played(visit, committed_site, tmp_path):
    files = cine.write_dicom_cine(cine.breathing().part(slice(60)), tmp_path / "cine")
    draw("GTV <b>", cine.tumour(0.75).voxels > 0, files[3])
    committed_site.upload(tmp_path / "cine")
    page = visit("uploader", reverse("new_tracking", args=[Patient.objects.get().id]))
    page.locator("[name=tracking-startup_s]").fill("12")
    page.locator("[name=tracking-components]").fill("3")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#progress")).to_be_visible()
    run_queued_jobs()
    expect(page.locator("[data-text=time]")).to_have_text("Frame 3 · 0.75 s")
    figures = {one["name"]: one for one in Tracking.objects.get().result.measurements}
    assert figures["forecast_error"]["value"] < figures["held_error"]["value"] / 2
    expected_mm = np.linalg.norm(cine.tumour_centre_mm(1.85) - cine.tumour_centre_mm(0))
    assert figures["amplitude"]["value"] == pytest.approx(expected_mm, abs=1.5)

    def colourfulness(view):
        page.get_by_label("What to show").select_option(view)
        page.wait_for_timeout(200)
        return page.locator("#player canvas").evaluate(
            """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
                .reduce((sum, value, at, all) => sum + (at % 4 ? 0 : (value - all[at + 1]) ** 2), 0)"""
        )

    page.get_by_label("Contours").uncheck()
    page.get_by_label("Frame", exact=True).fill("52")
    expect(page.locator("[data-text=time]")).to_have_text("Frame 52 · 13.00 s")
    assert colourfulness("frames") < colourfulness("estimate") < colourfulness("still") / 2
    expect(page.locator(".motion-charts .legendtext", has_text="90% band")).to_be_visible()
    expect(page.locator(".motion-charts .legendtext", has_text="Trained online")).to_be_visible()
    expect(page.locator(".updatemenu-header")).to_contain_text("GTV <b>: Superior")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("[data-text=time]")).to_contain_text("Frame 1 ")


def test_a_4dct_gives_an_envelope_and_a_mid_position_series_that_leave_together(site, signed_in, tmp_path):
    depths_mm, study, grid = (0, 9, 18, 9), dicom.new_uid(), replace(torso.GRID, frame_of_reference=dicom.new_uid())
    scans = {mm: phantoms.scan(grid, phantoms.Breathing(mm)) for mm in set(depths_mm)}
    livers = {mm: scan.labels.voxels == phantoms.Organ.LIVER for mm, scan in scans.items()}
    for phase, mm in enumerate(depths_mm):
        files = write_scan(tmp_path / "4d", scans[mm].image, study_uid=study, series_description=f"Gated {25 * phase}%")
        if phase == 2:
            draw("Liver", livers[mm], files)
    site.upload(tmp_path / "4d")
    client, url = signed_in("uploader"), reverse("new_breathing", args=[Patient.objects.get().id])
    form = client.get(url).context["form"]
    page = client.post(url, {"reference": form.chosen.id, "structures": [one.id for one in form.ticked]}).url
    run_queued_jobs()
    assert "Paths" in client.get(page).text
    result = Breathing.objects.get().result
    centres = [grid.to_patient(np.argwhere(livers[mm]).mean(0)) for mm in (0, 18)]
    amplitude = next(one["value"] for one in result.measurements if one["name"] == "amplitude")
    assert amplitude == pytest.approx(np.linalg.norm(centres[1] - centres[0]), abs=1.5)

    decide(user=site.reviewer, result=result, verdict="accepted")
    zipfile.ZipFile(io.BytesIO(download_dicom(user=site.reviewer, result=result).getvalue())).extractall(
        tmp_path / "out"
    )
    middle = isowarp.read(tmp_path / "out")
    misses = {mm: np.std(middle.voxels - scan.image.voxels) for mm, scan in scans.items()}
    assert misses[9] < 0.7 * min(misses[0], misses[18])
    assert middle.provenance.series_description == "FOR CONTOURING ONLY Mid-position"
    path = next((tmp_path / "out").glob("*mid-position-structures.dcm"))
    drawn = isowarp.read_structures(path, middle)
    assert set(drawn.image_uids) == {item.sop_instance_uid for item in middle.provenance.slices}
    assert pydicom.dcmread(path).ApprovalStatus == "APPROVED"
    envelope, swept = isowarp.to_image(drawn.find("Liver ITV"), grid).voxels > 0, np.any(list(livers.values()), axis=0)
    assert envelope[swept].mean() > 0.95 > livers[18][swept].mean() + 0.05
    assert envelope.sum() < 1.08 * swept.sum()


def test_a_trace_is_forecast_from_its_file(site, signed_in):
    client, url = signed_in("uploader"), reverse("new_trace", args=[stage_small_cine(site)[0].patient_id])
    assert "needs a row of headings" in client.post(url, {"file": SimpleUploadedFile("a.csv", b"1,2")}).text
    rows = "".join(f"{k / 4},0,1,{cine.depth_mm(k / 4)}\n" for k in range(60))
    given = {"file": SimpleUploadedFile("a.csv", f"time,x,y,z\n{rows}".encode()), "tracking-startup_s": 12}
    page = client.post(url, given).url
    run_queued_jobs()
    shown = client.get(page)
    assert "were read as seconds" in shown.text
    assert [line["name"] for line in shown.context["errors"]["data"]][1:] == ["Fixed model", "Trained online"]


def test_a_cine_without_times_is_refused_on_the_form_until_they_are_given(site, signed_in):
    frame, client = stage_small_cine(site, timed=False)[0], signed_in("uploader")
    url = reverse("new_tracking", args=[frame.patient_id])
    assert "a time of its own" in client.post(url, {"reference": frame.id}).text
    assert client.post(url, {"reference": frame.id, "frame_ms": 250}).status_code == 302


def test_a_model_is_requested_shown_and_approved(site, signed_in):
    cines, client = [stage_small_cine(site, patient_id) for patient_id in "AB"], signed_in("uploader")
    model = trained_model(site, cines[:1], cines[1:])
    roles = dict(zip(client.get(reverse("new_model")).context["form"].cines, ("training", "validation"), strict=True))
    assert "Waiting for a worker" in client.post(reverse("new_model"), {"name": "Liver", **roles}, follow=True).text
    assert [s.validates for s in ModelVersion.objects.get(version=2).samples.all()] == [False, True]
    page = signed_in("reviewer").post(reverse("decide_model", args=[model.id]), {"verdict": "approved"}, follow=True)
    assert all(words in page.text for words in ("Approved", "60.0 %", "50.0 %", "data-figure"))
    assert "Liver, version 2" in client.get(reverse("models")).text
