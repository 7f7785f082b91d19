import csv
import json

import numpy as np
import pytest
import SimpleITK as sitk
from typer.testing import CliRunner

from isowarp import InputError, write_image
from isowarp.io.itk import write_frames
from isowarp.qa.overlap import dice
from isowarp_cli.main import build_app
from tests.support import cine


def run(*words):
    return CliRunner().invoke(build_app(), list(map(str, words)), catch_exceptions=False).output


def test_track_writes_labels_and_forecasts_with_the_cines_own_geometry(tmp_path):
    frames, out = cine.breathing().frames[:56], tmp_path / "out"
    write_frames(frames.astype(np.int16), cine.GRID, cine.STEP_S, source := tmp_path / "cine.nii.gz")
    write_image(cine.tumour(1.5), drawn := tmp_path / "tumour.nii.gz", labels=True)
    run("track", source, "--out", out, "--labels", drawn, "--reference-frame", 6, "--startup-s", 12, "--components", 3)
    given, forecast, labels = (sitk.ReadImage(p) for p in (source, out / "forecast.nii.gz", out / "labels.nii.gz"))
    assert forecast.IsSameImageGeometryAs(given)
    assert labels.IsSameImageGeometryAs(given)
    foreseen, moved = sitk.GetArrayFromImage(forecast), sitk.GetArrayFromImage(labels)
    assert np.array_equal(foreseen[2:48], frames[:46])
    assert foreseen[48:].mean() == pytest.approx(frames[48:].mean(), rel=0.02)
    assert dice(moved[6] == 1, cine.tumour(1.5).voxels > 0) > 0.97
    assert dice(moved[0] == 1, cine.tumour(0).voxels > 0) > 0.85
    assert json.loads((out / "result.json").read_text())["review"] == "unreviewed"


def test_track_forecasts_a_marker_trace(tmp_path):
    rows = [f"{k / 4};0;1;{cine.depth_mm(k / 4):.2f}" for k in range(64)]
    (source := tmp_path / "marker.csv").write_text("\n".join(["time (s);x;y;z", *rows]))
    assert "Forecast error (RMS)" in run("track", source, "--out", tmp_path, "--startup-s", 12)
    table = list(csv.DictReader((tmp_path / "trajectories.csv").read_text().splitlines()))
    true, foreseen = (np.array([float(row[name] or "nan") for row in table]) for name in ("z (mm)", "z forecast (mm)"))
    assert np.std((foreseen - true)[48:]) < np.std(true[48:] - true[46:-2]) / 3
    with pytest.raises(InputError, match="takes no labels"):
        run("track", source, "--out", tmp_path, "--labels", source)


def test_train_is_a_group_of_commands(tmp_path):
    with pytest.raises(InputError, match="must be one of small, full"):
        run("train", "motion", tmp_path, "--out", tmp_path, "--size", "huge")
