"""`isowarp calibrate`, and with it the whole study, on three small scans."""

import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import isowarp
from isowarp.qa.study import registrations
from isowarp.settings import AdaptiveEvolution, HornSchunck
from isowarp_cli.main import build_app
from tests.support.textures import textured_scan

SMALL = ("--deformations", 12, "--estimates", 0)


def run(*arguments):
    return CliRunner().invoke(build_app(), ["calibrate", *map(str, arguments)])


def rows_in(folder):
    with (folder / "cases.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root = tmp_path_factory.mktemp("cohort")
    for kind in ("images", "labels"):
        (root / kind).mkdir()
        (root / kind / "._0.nii.gz").write_text("macOS leaves these")
    for number in range(3):
        image, mask = textured_scan(number)
        isowarp.write_image(image, root / "images" / f"{number}.nii.gz")
        isowarp.write_image(mask, root / "labels" / f"{number}.nrrd")
    return root


@pytest.fixture(scope="module")
def out(cohort):
    # Two of the methods, on one level each, spare the suite most of the compiling.
    methods = HornSchunck(levels=1, finest_mm=4), AdaptiveEvolution(levels=1, finest_mm=4, iterations=3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registrations, "METHODS", methods)
        patch.setattr(registrations, "CONDITIONS", registrations.CONDITIONS[::7])
        outcome = run(cohort, "--out", cohort / "out", *SMALL, "--pairs", 2, "--criterion", "ssim")
    assert outcome.exit_code == 0, outcome.exception
    assert "Mean SSIM under" in outcome.output
    return cohort / "out"


def test_the_criteria_tell_the_error_and_the_methods_undo_the_motion(out):
    report = json.loads((out / "study.json").read_text())
    scores = {(one["key"], s["criterion"]): s for one in report["analyses"] for s in one["scores"]}
    assert scores["deformations-plain", "ssim"]["correlation"] > 0.9
    assert scores["deformations-snr-4", "ssim"]["correlation"] < scores["deformations-plain", "ssim"]["correlation"]
    errors_mm = {}
    for row in rows_in(out):
        errors_mm.setdefault((row["method"], row["condition"]), []).append(float(row["true_error_mm"]))
    assert len(errors_mm["", "snr-6"]) == 36
    assert np.mean(errors_mm["horn-schunck", "plain"]) < min(0.5, np.mean(errors_mm["horn-schunck", "downsampled-4"]))
    assert max(errors_mm["evolution-adaptive", "plain"]) < 2


def test_wider_tolerances_pass_more_of_each_map(out):
    for table in json.loads((out / "study.json").read_text())["gamma"]:
        rates = {(row["criterion"], row["percent"], row["distance_mm"]): row["pass_percent"] for row in table["rows"]}
        for name in ("ssim", "inverse_consistency", "jacobian", "curl"):
            assert 0 < rates[name, 5, 1] < rates[name, 10, 2] < rates[name, 20, 2]


def test_another_point_is_chosen_without_running_again(out, tmp_path):
    assert run(out / "study.json", "--out", tmp_path, "--criterion", "ssim", "--sensitivity", 50).exit_code == 0
    first, second = (isowarp.read_calibration(folder / "calibration.json") for folder in (out, tmp_path))
    assert second.operating_point.threshold < first.operating_point.threshold
    assert "choose from nmi, ssim" in str(
        run(out / "study.json", "--out", tmp_path, "--criterion", "estimate").exception
    )


def test_listed_files_repeat_the_folders_cases_and_an_old_calibration_goes(cohort, out, tmp_path):
    assert run(out / "study.json", "--out", tmp_path, "--criterion", "ssim").exit_code == 0
    labels = [part for n in range(3) for part in ("--structures", cohort / "labels" / f"{n}.nrrd")]
    run(*sorted(cohort.glob("images/?.*")), *labels, "--structure", "#1", "--out", tmp_path, *SMALL, "--pairs", 0)
    assert rows_in(tmp_path) == [row for row in rows_in(out) if row["experiment"] == "deformations"]
    assert not (tmp_path / "calibration.json").exists()


def test_mistakes_are_named_before_the_study_starts(cohort, tmp_path):
    images = sorted(cohort.glob("images/?.*"))
    for arguments, cause in (
        ([images[0]], "not 1"),
        ([*images, "--structures", images[0]], "3 images and 1 structure files"),
        ([*images, "--structure", "Prostate"], "no structure files"),
        ([cohort, "--structure", "Prostate"], "Scan 1: No structure is named"),
        ([cohort, "--criterion", "dice"], "one of estimate, ssim, nmi"),
        ([cohort, "--sensitivity", "85"], "one of 50, 70"),
        ([cohort, "--deformations", "1"], "between 10 and 5000"),
    ):
        refusal = run(*arguments, "--out", tmp_path).exception
        assert isinstance(refusal, isowarp.InputError)
        assert cause in str(refusal)
