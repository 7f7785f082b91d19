"""`isowarp convert`, `propagate` and `accumulate`, on files."""

import errno
import json
import shutil
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pydicom
import pytest
from typer.testing import CliRunner

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, apply_matrix
from isowarp.geometry.dose import PlanPart
from isowarp.geometry.rasterising import to_mask
from isowarp.geometry.structures import Structure
from isowarp.io import itk, read_image, rt
from isowarp.io.rt import marking, seg_writing
from isowarp.io.transforms import read_transform
from isowarp_cli.main import build_app
from tests.support.rt import GRID, PHANTOM, asymmetric, bend_mm, bent, dicom_image
from tests.support.shapes import dice, ramp_dose, ramp_gy, sphere

NAMES = ["PTV", "ptv", "../../up", "CON", "=Lunge/größer", ""]


def run(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)))


def succeeds(*arguments):
    outcome = run(*arguments)
    assert outcome.exit_code == 0, outcome.exception
    return outcome.output


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    root = tmp_path_factory.mktemp("case")
    fixed, moving = dicom_image(root / "fixed"), dicom_image(root / "moving")
    wide = Grid((21, 21, 21), (4, 4, 4), (-40, -40, -40))
    for name, image, plan, scale in (("fixed", fixed, "1.2.1", 1), ("moving", moving, "1.2.2", 0.5)):
        structures = [*(replace(sphere(9), name=name) for name in NAMES), Structure("Couch")]
        rt.write_structures(structures, image, root / name / "rs.dcm")
        rt.write_dose(ramp_dose(wide, scale, parts=(PlanPart(plan),)), image, root / name / "rd.dcm")
    rt.write_registration(asymmetric(), fixed, moving, root / "reg.dcm")
    itk.write_field(bent(GRID), root / "field.nii.gz")
    return SimpleNamespace(root=root, fixed=root / "fixed", moving=root / "moving", grid=fixed.grid)


def test_convert_writes_safe_distinct_names_and_accounts_for_the_rest(case, tmp_path):
    source = shutil.copytree(case.fixed, tmp_path / "in")
    shutil.copy(case.root / "reg.dcm", source)
    shutil.copy(source / "rd.dcm", source / "rd-again.dcm")
    (source / "notes.txt").write_text("Not DICOM.")
    output = succeeds("convert", source, "--out", tmp_path / "out")
    masks = {path.name.removesuffix(".nii.gz"): path for path in (tmp_path / "out/structures").iterdir()}
    assert set(masks) == {"PTV", "ptv_2", "up", "CON_", "Lunge_größer", "unnamed"}
    assert (read_image(masks["PTV"]).voxels == to_mask(sphere(9), GRID)).all()
    (image,), (dose,) = (map(read_image, (tmp_path / "out" / kind).iterdir()) for kind in ("images", "doses"))
    assert image.grid.matches(GRID)
    assert dose.voxels == pytest.approx(ramp_gy(dose.grid.points()), abs=1e-3)
    for words in ("notes.txt", "reg.dcm", "“Couch” in rs.dcm", "second copy", "8 written", "4 set aside"):
        assert words in output


def test_convert_gives_a_structure_without_its_image_a_grid_of_its_own(case, tmp_path):
    assert "grid of its own" in succeeds("convert", case.fixed / "rs.dcm", "--out", tmp_path)
    mask = read_image(tmp_path / "structures/PTV.nii.gz")
    assert mask.voxels.sum() * mask.grid.voxel_volume_mm3 == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.03)


def test_convert_repeats_itself_and_keeps_other_inputs_files(case, tmp_path):
    for _ in range(2):
        succeeds("convert", case.fixed / "rd.dcm", "--out", tmp_path)
    assert "also holds 1 file " in succeeds("convert", case.fixed / "rs.dcm", "--out", tmp_path)
    assert "belongs to another result" in str(run("convert", case.moving / "rs.dcm", "--out", tmp_path).exception)
    assert len(list(tmp_path.rglob("*.nii.gz"))) == 7


def test_convert_keeps_an_earlier_study_that_came_by_the_same_path(case, tmp_path):
    incoming, out = tmp_path / "incoming.dcm", tmp_path / "out"
    for study_uid, name in (("1.2.3", "rd.dcm"), ("1.2.4", "rs.dcm")):
        dataset = pydicom.dcmread(case.fixed / name)
        dataset.StudyInstanceUID = study_uid
        dataset.save_as(incoming)
        succeeds("convert", incoming, "--out", out)
    assert {path.parent.name for path in out.rglob("*.nii.gz")} == {"doses", "structures"}


def test_convert_marks_missing_slices_and_an_image_that_the_structures_do_not_name(case, tmp_path):
    dicom_image(source := tmp_path / "in", case.grid.frame_of_reference)
    next(path for path in source.iterdir() if pydicom.dcmread(path).InstanceNumber == 3).unlink()
    shutil.copy(case.fixed / "rs.dcm", source)
    assert "placed by its position alone" in succeeds("convert", source, "--out", tmp_path / "out")
    (image,) = (tmp_path / "out/images").glob("incomplete_*")
    assert np.flatnonzero(read_image(tmp_path / "out/scanned" / image.name).voxels[:, 0, 0] == 0).tolist() == [2]
    dicom_image(source / "phase", case.grid.frame_of_reference)
    assert "grid of its own" in succeeds("convert", source, "--out", tmp_path / "out")


def test_convert_keeps_going_past_a_damaged_file_and_then_fails(case, tmp_path):
    source = shutil.copytree(case.fixed, tmp_path / "in")
    (source / "rd.dcm").write_bytes((source / "rd.dcm").read_bytes()[:-100])
    outcome = run("convert", source, "--out", tmp_path / "out")
    assert "rd.dcm: The DICOM file is truncated" in str(outcome.exception)
    assert len(list((tmp_path / "out").rglob("*.nii.gz"))) == 7


def test_propagate_writes_masks_and_unreviewed_dicom_on_the_fixed_image(case, tmp_path):
    options = ["--structures", case.moving / "rs.dcm", "--transform", case.root / "reg.dcm", "--out", tmp_path]
    succeeds("propagate", case.fixed, case.moving, *options, "--only", "PTV", "--seg")
    expected = np.linalg.norm(apply_matrix(asymmetric().fixed_to_moving, GRID.points()), axis=-1) < 9
    mask = read_image(tmp_path / "structures/PTV.nii.gz").voxels > 0
    assert dice(mask, expected) > 0.94
    for name in ("structures.dcm", "segmentation.dcm"):
        (found,) = rt.read_structures(tmp_path / name)
        assert dice(to_mask(found, case.grid), mask) > 0.999
        assert pydicom.dcmread(tmp_path / name).SeriesDescription.startswith("UNREVIEWED")
    record = json.loads((tmp_path / "propagation.json").read_text())
    assert record["review"] == "unreviewed"
    assert record["structures"][0]["fixed_cc"] == pytest.approx(4 / 3 * np.pi * 0.9**3, rel=0.08)


def test_a_refused_seg_is_a_note_and_a_second_run_leaves_nothing_of_the_first(case, tmp_path, monkeypatch):
    monkeypatch.setattr(seg_writing, "MOST_MASK_VOXELS", 1)
    words = ["propagate", case.fixed, case.moving, "--transform", case.root / "reg.dcm", "--out", tmp_path]
    assert "No SEG was written" in succeeds(*words, "--structures", case.moving / "rs.dcm", "--only", "PTV", "--seg")
    assert "No SEG was written" in (tmp_path / "propagation.json").read_text()
    succeeds(*words, "--structures", case.moving / "rs.dcm", "--only", "CON")
    assert [path.name for path in (tmp_path / "structures").iterdir()] == ["CON_.nii.gz"]
    assert "its own input" in str(run(*words, "--structures", tmp_path / "structures.dcm").exception)


def test_structures_must_belong_to_their_image_even_within_one_frame(case, tmp_path):
    frame = case.grid.frame_of_reference
    dicom_image(phase := tmp_path / "phase", frame)
    dicom_image(stranger := tmp_path / "stranger", frame, provenance=replace(PHANTOM, patient_id="RT-2"))
    itk.write_transform(asymmetric(), tmp_path / "a.tfm")
    drawn, given = case.fixed / "rs.dcm", ["--transform", tmp_path / "a.tfm", "--out", tmp_path / "out"]
    carrying = [*given, "--structures", drawn, "--only", "PTV"]
    for words, cause in (
        (["propagate", case.fixed, phase, *carrying], "drawn on the other image"),
        (["propagate", stranger, stranger, *carrying], "another patient's"),
        (["qa", phase, case.fixed, *given, "--fixed-structures", drawn, "--region", "PTV"], "drawn on the other image"),
        (["qa", phase, case.fixed, *given, "--fixed-structures", drawn], "--fixed-structures would not be used"),
        (["accumulate", phase, case.fixed / "rd.dcm", *given, "--moving", case.fixed, "--structures", drawn], "other"),
    ):
        assert cause in str(run(*words).exception)
    assert "name another series" in succeeds("propagate", case.moving, phase, *carrying)
    assert "name another series" in (tmp_path / "out/propagation.json").read_text()


def test_a_field_on_the_moving_images_grid_is_refused(case):
    image = read_image(case.fixed)
    part = Image(image.voxels[1:], image.grid.cropped(np.s_[1:, :, :]))
    assert read_transform(case.root / "field.nii.gz", image, part).grid.matches(GRID)
    with pytest.raises(InputError, match="runs the other way"):
        read_transform(case.root / "field.nii.gz", part, image)


def test_a_full_disk_is_not_blamed_on_the_file(case, tmp_path, monkeypatch):
    monkeypatch.setattr(marking, "save_dataset", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(OSError, match="No space"):
        rt.reissue(case.root / "reg.dcm", tmp_path / "copy.dcm", rt.Review("accepted"), key="key")


def test_an_alpha_beta_is_recorded_and_never_silently_unused(case, tmp_path):
    words = ["accumulate", case.fixed, case.fixed / "rd.dcm", "--structures", case.fixed / "rs.dcm", "--out", tmp_path]
    words += ["--fractions", 10, "--alpha-beta", 3, "--alpha-beta", "PTV=10", "--alpha-beta"]
    assert "“Couch” has no volume" in str(run(*words, "Couch=2").exception)
    assert "“PTV” was not used: later structures cover it" in succeeds(*words, "CON=2")
    record = json.loads((tmp_path / "result.json").read_text())
    assert (record["alpha_beta_gy"], record["alpha_beta_in"][1]) == (3, {"structure": "CON", "alpha_beta_gy": 2})
    assert {"device", "version"} <= record.keys()


@pytest.mark.parametrize("transform", ["reg.dcm", "field.nii.gz"])
def test_accumulate_gives_eqd2_in_every_format(case, tmp_path, transform):
    doses = [case.fixed / "rd.dcm", case.moving / "rd.dcm", "--transform", "none", "--transform", case.root / transform]
    options = ["--fractions", 10, "--fractions", 2, "--alpha-beta", 3, "--alpha-beta", "PTV=10"]
    output = succeeds(
        "accumulate", case.fixed, *doses, *options, "--structures", case.fixed / "rs.dcm", "--out", tmp_path
    )
    found = rt.read_dose(tmp_path / "dose.dcm")
    points = found.grid.points()
    moved = apply_matrix(asymmetric().fixed_to_moving, points) if transform == "reg.dcm" else points + bend_mm(points)
    ratio = np.where(to_mask(rt.read_structures(case.fixed / "rs.dcm").find("PTV"), found.grid), 10, 3)
    expected = sum(n * d * (d + ratio) / (2 + ratio) for n, d in ((10, ramp_gy(points) / 10), (2, ramp_gy(moved) / 4)))
    inner = found.known & (np.abs(moved) < 40).all(axis=-1)
    assert found.image.voxels[inner] == pytest.approx(expected[inner], rel=0.01)
    assert (found.dose_type, len(found.parts)) == ("EQD2", 2)
    assert (read_image(tmp_path / "known.nii.gz").voxels > 0).sum() == found.known.sum() > 1000
    record = (tmp_path / "result.json").read_text()
    assert (json.loads(record)["review"], len(json.loads(record)["structures"])) == ("unreviewed", 6)
    assert PHANTOM.patient_id not in record + output
    assert "\n'=Lunge" in (tmp_path / "histograms.csv").read_text()


@pytest.mark.parametrize(
    ("doses", "options", "cause"),
    [
        (["fixed", "fixed"], [], "counted twice"),
        (["fixed"] * 201, [], "at most 200 doses"),
        (["fixed"], ["--reg-source", "dose"], "takes fixed, moving or none"),
        (["moving"], [], "needs a registration"),
        (["fixed", "moving"], ["--transform", "none"], "2 doses but 1 of --transform"),
        (["fixed"], ["--alpha-beta", "3"], "number of fractions"),
        (["fixed"], ["--alpha-beta", "three"], "takes a number"),
        (["fixed"], ["--transform", "reg.dcm"], "needs its image as --moving"),
    ],
)
def test_accumulate_refuses_and_writes_nothing(case, tmp_path, doses, options, cause):
    outcome = run(
        "accumulate", case.fixed, *(case.root / name / "rd.dcm" for name in doses), *options, "--out", tmp_path
    )
    assert isinstance(outcome.exception, InputError)
    assert cause in str(outcome.exception)
    assert not list(tmp_path.iterdir())


def test_accumulate_refuses_another_patients_dose(case, tmp_path):
    dataset = pydicom.dcmread(case.fixed / "rd.dcm")
    dataset.PatientID = "RT-2"
    dataset.save_as(tmp_path / "rd.dcm")
    outcome = run("accumulate", case.fixed, tmp_path / "rd.dcm", "--out", tmp_path / "out")
    assert "another patient" in str(outcome.exception)
