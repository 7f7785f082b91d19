"""`isowarp locate`, on DICOM files and on pictures with cameras."""

import json

import numpy as np
import pydicom
import pytest
from PIL import Image as Picture
from pydicomrt.reg.parser import get_spatial_registrations
from typer.testing import CliRunner

import isowarp
from isowarp.geometry import apply_matrix
from isowarp.io import kinds
from isowarp.io.saving import LIST_FILE, saving
from isowarp_cli.main import build_app
from tests.support.rt import dciodvfy_errors
from tests.support.xrays import ISOCENTRE_MM, TRUE, phantom, simulated, write_fraction

SPINE_MM = np.array([(0, 45, -60), (0, 45, 60), (60, 70, 0)])


def locate(out, *arguments):
    outcome = CliRunner().invoke(build_app(), ["locate", *map(str, arguments), "--out", str(out)])
    assert outcome.exit_code == 0, outcome.exception
    return outcome.output, json.loads((out / "pose.json").read_text())


def test_rt_images_give_the_pose_a_couch_correction_and_a_reg(tmp_path, program):
    case, out = write_fraction(tmp_path), tmp_path / "out"
    said, pose = locate(out, tmp_path / "ct", *case.xrays, "--search-degrees", 5)
    assert apply_matrix(np.array(pose["matrix"]), SPINE_MM) == pytest.approx(apply_matrix(TRUE, SPINE_MM), abs=0.5)
    assert (pose["verdict"], pose["review"], pose["pivot_mm"]) == ("pass", "unreviewed", list(ISOCENTRE_MM))
    assert "plan “Spine”" in said
    assert "Couch correction (IEC 61217)" in said
    assert sorted(path.name for path in out.iterdir()) == [
        LIST_FILE,
        "picture-1.png",
        "picture-2.png",
        "pose.json",
        "registration.dcm",
    ]

    # In the X-rays' own frame the isocentre is the origin.
    read = get_spatial_registrations(pydicom.dcmread(out / "registration.dcm"))
    to_ct = np.reshape(read[case.ct.grid.frame_of_reference][case.frame], (4, 4))
    assert apply_matrix(to_ct, apply_matrix(TRUE, SPINE_MM) - ISOCENTRE_MM) == pytest.approx(SPINE_MM, abs=0.5)
    assert dciodvfy_errors(program, out / "registration.dcm") == []


def test_a_picture_with_its_camera_replaces_an_earlier_result_whole(tmp_path):
    xray, out = simulated(0), tmp_path / "out"
    with saving(out, kinds.LOCATION) as draft:
        for stale in ("registration.dcm", "picture-2.png"):
            (draft / stale).touch()
    isowarp.write_image(phantom(), tmp_path / "ct.nii")
    Picture.fromarray(xray.pixels).save(tmp_path / "view.tif")
    (tmp_path / "cameras.json").write_text(json.dumps([(-0.01 * xray.camera.matrix).tolist()]))
    said, pose = locate(out, tmp_path / "ct.nii", tmp_path / "view.tif", "--cameras", tmp_path / "cameras.json")
    found, true = (xray.camera.project(apply_matrix(np.array(matrix), SPINE_MM)) for matrix in (pose["matrix"], TRUE))
    assert found == pytest.approx(true, abs=0.5)
    assert pose["couch"] is None
    assert "depth only weakly" in said
    assert sorted(path.name for path in out.iterdir()) == [LIST_FILE, "picture-1.png", "pose.json"]
