import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from typer.testing import CliRunner

import isowarp
from isowarp import InputError, phantoms, write_image
from isowarp.geometry.tracing import trace
from isowarp.io import dicom, rt
from isowarp.io.itk import write_frames
from isowarp.qa.overlap import dice
from isowarp_cli.main import build_app
from tests.support import cine, torso
from tests.support.platform_data import write_scan


def run(*words):
    return CliRunner().invoke(build_app(), list(map(str, words)), catch_exceptions=False).output


def draw(mask, files, path):
    image = dicom.scan_files(files).volumes[0]
    rt.write_structures([trace("Target", mask, image.grid)], image, path)
    return path


def test_track_starts_from_the_frame_that_the_contours_name(tmp_path):
    files, out = cine.write_dicom_cine(cine.breathing().part(slice(16)), tmp_path / "cine"), tmp_path / "out"
    drawn = draw(cine.tumour(1.75).voxels > 0, files[7], tmp_path / "drawn.dcm")
    words = ("track", tmp_path / "cine", "--out", out, "--components", 3, "--labels")
    run(*words, drawn)
    moved = sitk.GetArrayFromImage(sitk.ReadImage(out / "labels.nii.gz"))
    assert min(dice(moved[k] == 1, cine.tumour(k / 4).voxels > 0) for k in (0, 7)) > 0.85
    with pytest.raises(InputError, match="drawn on frame 7"):
        run(*words, drawn, "--reference-frame", 0)
    with pytest.raises(InputError, match="would overwrite"):
        run(*words, out / "labels.nii.gz")


def test_breathing_sweeps_the_envelope_from_the_phase_that_the_contours_name(tmp_path):
    study, grid, out = dicom.new_uid(), replace(torso.GRID, frame_of_reference=dicom.new_uid()), tmp_path / "out"
    scans = {mm: phantoms.scan(grid, phantoms.Breathing(mm)) for mm in (0, 9, 18)}
    livers = {mm: scan.labels.voxels == phantoms.Organ.LIVER for mm, scan in scans.items()}
    files = [
        write_scan(tmp_path / "4d", scans[mm].image, study_uid=study, series_description=f"Gated {25 * phase}%")
        for phase, mm in enumerate((0, 9, 18, 9))
    ]
    drawn = draw(livers[18], files[2], tmp_path / "drawn.dcm")
    words = ("breathing", tmp_path / "4d", "--out", out, "--structures", drawn, "--structure", "Target")
    assert "Amplitude, Target" in run(*words)
    assert json.loads((out / "result.json").read_text())["reference_percent"] == 50
    envelope, middle = (isowarp.read(next(out.glob(f"structures/*{kind}*"))).voxels > 0 for kind in ("ITV", "MidP"))
    assert dice(envelope, livers[0] | livers[9] | livers[18]) > 0.95
    assert dice(middle, livers[9]) > max(dice(middle, livers[0]), dice(middle, livers[18]))
    assert isowarp.read(out / "mid-position").grid.matches(grid)
    with pytest.raises(InputError, match="drawn on phase 50%"):
        run(*words, "--reference-phase", 0)
    with pytest.raises(InputError, match="do not say which phase"):
        isowarp.model_breathing(isowarp.read_phases(tmp_path / "4d"), list(isowarp.read_structures(drawn)))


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
    with pytest.raises(InputError, match="steps must lie between"):
        run("train", "motion", tmp_path, "--out", tmp_path, "--steps", 0)
