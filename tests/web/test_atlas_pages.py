"""From an empty library to an exported structure, through the pages, with the API beside them."""

import io
import zipfile

import pydicom
from django.urls import reverse

from isowarp_platform.accounts.services import create_token
from isowarp_platform.atlases.models import Library, Segmentation
from isowarp_platform.atlases.services import share_library
from isowarp_platform.integrity import Check
from tests.support.atlas_libraries import named_folder, uploaded, zipped
from tests.support.platform import run_queued_jobs

HOSTILE = "<b>LN</b>"


def test_a_library_is_built_validated_and_used(site, signed_in, client, tmp_path):
    uploader, reviewer = signed_in("uploader"), signed_in("reviewer")
    uploader.post(reverse("libraries"), {"name": "Pelvis", "department": site.department.id})
    library = Library.objects.get()

    def post(name, row=library, **data):
        response = uploader.post(reverse(name, args=[row.id]), data)
        assert response.status_code == 302, response.text
        run_queued_jobs()
        return uploader.get(response.url).text

    assert "case2" in post("import_atlases", archive=zipped(named_folder(tmp_path / "set", (1, 2, 3))))
    scan = uploaded(site, tmp_path, 4, {3: "gland", 7: HOSTILE})
    chosen = {"volume": scan["volume"].id, "structures": [one.id for one in scan["structures"]]}
    page = post("new_atlas", scan["volume"].patient, library=library.id, **chosen)
    assert "&lt;b&gt;LN" in page
    assert HOSTILE not in page
    assert "Mapped 1 structure name" in post("map_names", version=2, **{"name-0": "Node", "name-1": "Gland"})
    page = post("validate_library", drop_failed="on")
    assert all(words in page for words in ("STAPLE", "All structures", "Gland: the learned relation"))

    volume = uploaded(site, tmp_path, 0)["volume"]
    page = post("new_segmentation", volume.patient, volume=volume.id, version=library.current.id, drop_failed="on")
    assert all(words in page for words in ("from 4 validation cases", "Dice with the drawn structure", "Atlas 4"))
    segmentation = Segmentation.objects.get()
    result = segmentation.result
    assert [one["dice"] > 0.75 for one in result.details["comparisons"]] == [True, True]
    assert result.versions == {"library": "Pelvis, version 3"}
    shapes = uploader.get(reverse("atlas_contours", args=[segmentation.id, 4])).json()["structures"]
    assert [len(shape["slabs"]) > 2 for shape in shapes] == [True, True]
    assert uploader.get(reverse("atlas_contours", args=[segmentation.id, 9])).status_code == 404

    decision = {"verdict": "accepted", "level": 1, "permitted_uses": ["contouring"], "accepted_parts": [0]}
    assert reviewer.post(reverse("segmentation", args=[segmentation.id]), decision).status_code == 302
    with zipfile.ZipFile(io.BytesIO(uploader.post(reverse("export", args=[result.id])).getvalue())) as archive:
        files = {one.Modality: one for one in (pydicom.dcmread(archive.open(name)) for name in archive.namelist())}
    assert [roi.ROIName for roi in files["RTSTRUCT"].StructureSetROISequence] == ["Gland"]
    assert list(files["RTSTRUCT"].ROIContourSequence[0].ROIDisplayColor) == [200, 40, 90]
    assert [segment.SegmentLabel for segment in files["SEG"].SegmentSequence] == ["Gland"]

    token = {"Authorization": f"Bearer {create_token(user=site.uploader, name='script')[1]}"}
    body = {"volume_id": volume.id, "library_id": library.id, "settings": {"fusion": "probabilistic"}}
    asked = client.post("/api/segmentations", body, "application/json", headers=token).json()
    run_queued_jobs()
    details = client.get(f"/api/segmentations/{asked['id']}", headers=token).json()["result"]["details"]
    assert (details["registered"], "learning" in details["timings_s"]) == (0, False)
    findings = client.get(f"/api/atlas-validations/{details['validation_id']}", headers=token).json()["findings"]
    assert findings["structures"]["Gland"]["scores"]["joint"]["dice"] > 0.85

    share_library(user=site.admin, library=library, departments=[site.other_department])
    shared = signed_in("outsider").get(reverse("library", args=[library.id])).text
    assert "Gland" in shared
    assert not any(secret in shared for secret in ("case2", "Simulated", "LN"))
    assert not list(Check().problems())
