import io
import re

import numpy as np
import pypdf

from isowarp.geometry import Grid, Image
from isowarp_platform import viewing
from isowarp_platform.derivations.services import DoseChoice, request_accumulation
from isowarp_platform.reviews.services import add_comment
from isowarp_platform.viewing import HeatMap
from isowarp_web.report import fonts, pictures, text
from tests.support.deciding import rule
from tests.support.platform_rt import Scan, finished, staged
from tests.support.reviewable import add_patient, add_queued, finish
from tests.support.shapes import sphere

MARKUP = '=1+1<b>&amp;</b><img src="x"/>)Tj'
NAMES = ("山田", "やまだ", "홍길동", "王小东", "Иванов", "Νίκος", "محمد", "שרון", "สมชาย", "प्रिया", "Nguyễn")
GRID = Grid((20, 30, 40), (2, 2, 2), origin=(-39, -29, -19))
SCAN = Image(np.zeros(GRID.shape), GRID, "CT")


def test_the_report_holds_the_record_and_markup_stays_text(site, signed_in):
    error = HeatMap("error", "Predicted error", SCAN, np.ones(GRID.shape, bool), (0, 6), "high", "mm")
    request = add_queued(site, add_patient(site, f"{MARKUP}=محمد^علي", "../ID"), description=MARKUP)
    result = finish(request, fixed=SCAN, before=SCAN, warped=SCAN, heat_maps=[error]).result
    rule(site, result, "accepted", level=2, permitted_uses=["dose"])
    add_comment(user=site.uploader, result=result, text=MARKUP + " word" * 1500 + " the end")
    response = signed_in("auditor").get(f"/results/{result.id}/report.pdf")
    assert response.filename == f"registration-{result.id.hex[:8]}-accepted-for-dose-report.pdf"
    pages = pypdf.PdfReader(io.BytesIO(response.getvalue())).pages
    assert all("not a certified medical device" in page.extract_text() for page in pages)
    words = " ".join(page.extract_text() for page in pages)
    for expected in (
        MARKUP,
        "2 · Usable with care",
        "Accepted by reviewer",
        result.sha256,
        "Predicted error",
        "the end",
    ):
        assert expected in words
    assert words.count("word") == 1500
    assert sum(len(page.images) for page in pages) >= 4
    assert f"/ActualText <FEFF{'محمد'.encode('utf-16-be').hex()}>".encode() in pages[0].get_contents().get_data()


def words_of(client, result):
    pages = pypdf.PdfReader(io.BytesIO(client.get(f"/results/{result.id}/report.pdf").getvalue())).pages
    return [" ".join(page.extract_text().split()) for page in pages]


def test_a_rigid_result_is_given_as_shifts_and_turns_about_the_middle_of_the_image(site, signed_in):
    shifted = Grid(GRID.shape, GRID.spacing, origin=(61, -29, -19))
    scan, client = Image(SCAN.voxels, shifted, "CT"), signed_in("auditor")
    # A quarter turn about S through (100, 0, 0), and then 2 mm to the right and 3 mm up.
    details = {"linear_fixed_to_moving": [[0, -1, 0, 98], [1, 0, 0, -100], [0, 0, 1, 3], [0, 0, 0, 1]]}
    request = finish(add_queued(site, add_patient(site)), fixed=scan, before=scan, warped=scan, details=details)
    pages = words_of(client, request.result)
    assert "Shift (mm) −2.0 0.0 +3.0 Turn (°) 0.0 0.0 +90.0" in pages[0]
    assert all(f"Page {number} of {len(pages)}" in page for number, page in enumerate(pages, start=1))
    assert "+90.0" in client.get(f"/registrations/{request.id}/").text


def test_a_doses_report_has_its_terms_and_its_histograms_figures(site, signed_in, tmp_path):
    scan = Scan.write(tmp_path / "ct")
    site.upload(scan.folder, scan.structures(), dose := scan.dose())
    doses, ball = [DoseChoice(staged(dose), None, 10, range(1, 6))], [scan.structure()]
    request = finished(request_accumulation(user=site.uploader, target=scan.volume, doses=doses, structures=ball))
    words = " ".join(words_of(signed_in("auditor"), request.result))
    assert "Fractions 1–5, from a dose of 10; not warped" in words
    assert re.search(r"Dose-volume histograms.* Ball [\d.]+ 0 15\.00 ", words), "half of the ramp's 30 Gy at its middle"


def test_every_script_of_dicom_has_glyphs_without_the_servers_fonts(monkeypatch):
    monkeypatch.setattr(fonts, "_system_fonts", list)
    monkeypatch.setattr(text, "font_for", fonts.font_for.__wrapped__)
    assert [text.printable(name) for name in NAMES] == list(NAMES)
    assert text.printable("a\u202eb\U0010fffd") == "ab[U+10FFFD]"


def test_right_to_left_words_are_laid_out_from_the_right_and_shaped_as_read():
    runs = [run.letters for run in text._runs("مُحمد, علي (ID 12)", text.BODY)]
    assert runs == ["علي", " ,", "مُحمد", " (ID 12)"]


def test_a_contour_is_drawn_where_its_structure_lies_in_every_plane(tmp_path):
    viewing.write_volume(tmp_path, SCAN)
    viewing.write_contours(tmp_path, [sphere(12)])
    [strip] = pictures.strips(tmp_path, tmp_path)
    for pane, width_mm in zip(strip.panes, (80, 80, 60), strict=True):
        drawn = np.argwhere(np.ptp(np.asarray(pane.image), axis=-1) > 0)
        np.testing.assert_allclose(np.ptp(drawn, axis=0) * width_mm / pane.image.width, 24, atol=2)
        np.testing.assert_allclose(drawn.mean(axis=0), np.array(pane.image.size[::-1]) / 2, atol=8)
