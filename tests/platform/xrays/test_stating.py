"""Geometry that a file lacks can be stated through the command, the API and the page."""

from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from isowarp import InputError
from isowarp_cli.main import build_app
from isowarp_platform.xrays.models import Location
from isowarp_platform.xrays.selectors import list_xrays
from tests.support.platform_data import volumes_of, write_scan
from tests.support.xrays import SOMEONE, write_rt_image

LACKING = {"GantryAngle": None, "RTImageSID": None, "XRayImageReceptorTranslation": None}
NAMED = "state GantryAngle, RTImageSID, or give"
STATED = ["GantryAngle=0", "RTImageSID=1500", "1:XRayImageReceptorTranslation=4,6,-500"]


@pytest.fixture
def images(site, tmp_path, client):
    (ct,) = volumes_of(site.upload(*write_scan(tmp_path, patient_id=SOMEONE.patient_id, name=SOMEONE.patient_name)))
    site.upload(write_rt_image(tmp_path / "x.dcm", FrameOfReferenceUID=ct.frame_of_reference, **LACKING))
    client.force_login(site.uploader)
    return ct, list_xrays(site.uploader).get()


def test_the_api_names_what_is_missing_and_takes_it_as_stated(client, images):
    body = {"ct_id": images[0].id, "xray_ids": [images[1].id]}
    refused = client.post("/api/locations", body, "application/json")
    assert (refused.status_code, NAMED in refused.json()["detail"]) == (400, True)
    assert client.post("/api/locations", body | {"stated": STATED}, "application/json").status_code == 201
    assert Location.objects.get().stated == STATED


def test_the_page_names_what_is_missing_and_takes_it_as_stated(client, images):
    path, typed = f"/patients/{images[0].patient_id}/locate/", {"ct": images[0].id, "xrays": images[1].id}
    assert NAMED in client.post(path, typed).text
    assert client.post(path, typed | {"stated": " ".join(STATED)}).status_code == 302
    assert Location.objects.get().stated == STATED


def test_the_command_names_what_is_missing_and_takes_it_as_stated(tmp_path):
    (tmp_path / "ct").mkdir()
    write_scan(tmp_path / "ct")
    xray = write_rt_image(tmp_path / "x.dcm", FrameOfReferenceUID=None, **LACKING)
    arguments = [
        "locate",
        str(tmp_path / "ct"),
        str(xray),
        "--out",
        str(tmp_path / "out"),
        "--isocentre",
        "0",
        "0",
        "0",
    ]
    assert NAMED in str(CliRunner().invoke(build_app(), arguments).exception)
    with patch("isowarp.locate", side_effect=InputError("Read.")) as locate:
        CliRunner().invoke(build_app(), [*arguments, *(f"--state={one}" for one in STATED)])
    (read,) = locate.call_args.args[1]
    assert read.camera.project((0, 0, 0)) == pytest.approx((31.5 - 4 / 1.552, 23.5 + 6 / 1.552), abs=1e-3)
