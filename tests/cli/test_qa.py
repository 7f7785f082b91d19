import gzip
import json

import numpy as np
import pytest
from pypdf import PdfReader
from typer.testing import CliRunner

import isowarp
from isowarp import InputError, LinearTransform
from isowarp.api import commissioning
from isowarp.api.quality import read_tolerances
from isowarp.phantoms import Organ
from isowarp_cli.main import build_app
from tests.support import torso
from tests.support.judged import lungs, truth_plus
from tests.support.shapes import ramp_dose


def run(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)


def stored_floats(path):
    """As the file holds them: ITK would turn infinity into 0."""
    return np.frombuffer(gzip.decompress(path.read_bytes())[352:], "<f4").reshape(torso.GRID.shape)


@pytest.fixture
def files(tmp_path, monkeypatch):
    pair = torso.breathing()
    images = {"fixed": pair.fixed, "moving": pair.moving, "mask": lungs(), "labels": pair.fixed_labels}
    for name, image in (images | {"dose": ramp_dose(torso.GRID, scale=0.1).image}).items():
        isowarp.write_image(image, tmp_path / f"{name}.nii")
    isowarp.write_transform(truth_plus(0), tmp_path / "truth.nii")
    isowarp.write_transform(LinearTransform(), tmp_path / "identity.tfm")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_qa_writes_its_maps_and_exits_with_0_whatever_the_verdict(files):
    common = ("qa", "fixed.nii", "moving.nii", "--out", "out", "--mask", "mask.nii")
    dose = ("--dose", "dose.nii", "--fixed-structures", "labels.nii", "--structure", f"#{Organ.TUMOUR:d}")
    assert run(*common, "--transform", "truth.nii", "--tolerance-mm", 6, *dose).exit_code == 0
    record, out = json.loads((files / "out" / "qa.json").read_text()), files / "out"
    assert (record["verdict"], record["review"]) == ("pass", "unreviewed")
    error, bound = isowarp.read(out / "error.nii.gz"), stored_floats(out / "error-bound.nii.gz")
    assert error.grid.matches(torso.GRID)
    assert np.isinf(bound[0, 0, 0])
    assert np.array_equal(np.isfinite(bound), isowarp.read(out / "verified.nii.gz").voxels)
    assert (bound > error.voxels).all()
    means = {item["name"]: item["value"] for item in record["dose_bands"]}
    assert means["mean_low"] < means["mean_high"]
    assert (out / "histograms.csv").exists()

    result = run(*common, "--transform", "identity.tfm")
    assert (result.exit_code, json.loads((out / "qa.json").read_text())["verdict"]) == (0, "fail")
    assert "Proposed verdict: fail" in result.output
    assert not (out / "dose-uncertainty.nii.gz").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_file_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "profile.json").write_text('{"dice": 0.7,\r\n"error_mm": 4}', encoding=encoding)
    assert read_tolerances(tmp_path / "profile.json") == isowarp.Tolerances(error_mm=4, dice=0.7)
    assert read_tolerances(tmp_path / "profile.json", 2.5).local_mm == 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("error_mm = 2", "not valid JSON, at line 1"),
        ("[2]", "not a JSON object"),
        ('{"error": 2}', "no setting error;"),
        ('{"error_mm": NaN}', "holds NaN"),
        ('{"error_mm": "2"}', "must be a number"),
        ('{"dice": 0.5, "dice": 0.9}', "dice twice"),
    ],
)
def test_a_faulty_profile_is_refused_by_its_fault(tmp_path, content, message):
    (tmp_path / "profile.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_tolerances(tmp_path / "profile.json")


def test_commissioning_reports_each_trial_and_keeps_its_phantoms(tmp_path):
    result = run("commission", "--out", tmp_path, "--coarse", "--only", "ffdl", "--only", "tumour", "--keep-phantoms")
    record = json.loads((tmp_path / "commissioning.json").read_text())
    assert (result.exit_code, record["passed"], record["complete"]) == (0, True, False)
    assert "2 of 14 trials" in PdfReader(tmp_path / "commissioning.pdf").pages[0].extract_text()
    moving = isowarp.read(tmp_path / "phantoms" / "ffdl" / "moving")
    assert moving.provenance.patient_position == "FFDL"
    assert np.allclose(moving.grid.direction[1:], [(1, 0, 0), (0, 1, 0)])


def test_commissioning_fails_a_system_that_writes_its_reg_backwards(tmp_path, monkeypatch):
    write = commissioning.rt.write_registration
    monkeypatch.setattr(
        commissioning.rt, "write_registration", lambda found, *rest: write(isowarp.invert(found, torso.GRID), *rest)
    )
    result = run("commission", "--out", tmp_path, "--coarse", "--only", "hfp")
    assert result.exit_code == 1
    assert "FAILED: hfp" in PdfReader(tmp_path / "commissioning.pdf").pages[0].extract_text()
