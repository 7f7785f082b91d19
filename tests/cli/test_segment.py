import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from typer.testing import CliRunner

import isowarp
from isowarp import Image, InputError, write_image
from isowarp.api.segmentation import read_atlases
from isowarp.qa.overlap import dice
from isowarp_cli.main import build_app
from tests.support.people import GRID, person, write_library, write_patient

LABELS = person(1)[1]


def segment(image, atlases, out, *options):
    arguments = ["segment", image, "--atlases", atlases, "--out", out, *options]
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output, json.loads((out / "result.json").read_text())


@pytest.fixture
def folder(tmp_path):
    return write_library(tmp_path / "atlases", (1, 2, 3))


def test_it_writes_labels_with_the_atlases_values_and_keeps_its_registrations(folder, tmp_path):
    write_image(person(0)[0], image := tmp_path / "image.nii.gz")
    output, record = segment(image, folder, tmp_path / "first")
    source, labels, spread = (
        sitk.ReadImage(path)
        for path in (image, tmp_path / "first/labels.nii.gz", tmp_path / "first/uncertainty.nii.gz")
    )
    assert source.IsSameImageGeometryAs(labels)
    assert source.IsSameImageGeometryAs(spread)
    assert dice(sitk.GetArrayFromImage(labels) == 3, person(0)[1].voxels == 3) > 0.85
    assert np.unique(sitk.GetArrayFromImage(labels)).tolist() == [0, 3, 7]
    assert "expected Dice 0." in output
    assert (record["review"], record["registered"]) == ("unreviewed", 3)

    (folder / "dataset.json").write_text('{"labels": {"background": 0, "Gland": 3, "Node": 7}}', encoding="utf-8-sig")
    output, record = segment(image, folder, tmp_path / "second", "--fusion", "staple", "--validate")
    assert (record["registered"], [one["name"] for one in record["structures"]]) == (0, ["Gland", "Node"])
    assert "Validation, STAPLE: Dice 0." in output
    assert "from 3 validation cases" in output


def test_dicom_atlases_give_dicom_and_the_patients_other_scan_is_left_out(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "labels").mkdir()
    for seed, names in {1: {3: "GLAND", 7: "LN"}, 2: {3: "gland", 7: "Node"}, 3: {3: "Gland"}}.items():
        _, drawn = write_patient(tmp_path / "images" / f"p{seed}", seed, names)
        drawn.rename(tmp_path / "labels" / drawn.name)
    image, _ = write_patient(tmp_path / "new", 0, patient_id="SIM-3")
    _, record = segment(image, tmp_path, tmp_path / "out", "--rename", "LN=Node")
    assert list(record["left_out"]) == ["p3"]
    scan = isowarp.read(image)
    for name in ("structures.dcm", "segmentation.dcm"):
        found = isowarp.read_structures(tmp_path / "out" / name, scan)
        assert [structure.name for structure in found] == ["GLAND", "Node"]
        mask = isowarp.to_image(found.find("Node"), scan.grid).voxels > 0
        assert np.array_equal(mask, isowarp.read(tmp_path / "out/labels.nii.gz").voxels == 2)


def test_a_folder_as_users_save_it_reads_as_a_clean_one(folder):
    clean = read_atlases(folder).library
    (folder / "images/case1.nii.gz").rename(folder / "images/case1_0000.nii.gz")
    turned = sitk.DICOMOrient(sitk.ReadImage(folder / "labels/case2.nii.gz", sitk.sitkFloat32), "SRA")
    sitk.WriteImage(turned, folder / "labels/case2.mhd")
    (folder / "labels/case2.nii.gz").unlink()
    for name in ("images/.DS_Store", "images/._case3.nii.gz", "labels/README.txt"):
        (folder / name).write_text("not an image")
    messy = read_atlases(folder).library
    assert [(m.name, m.key) for m in messy.members] == [(m.name, m.key) for m in clean.members]


def test_structures_can_be_chosen_and_merged(folder):
    assert read_atlases(folder, only=["label_7"]).labels == {"Label 7": 7}
    assert read_atlases(folder, rename={"Label 3": "Both", "Label 7": "Both"}).labels == {"Both": 3}
    with pytest.raises(InputError, match="No atlas has a structure named “Liver”"):
        read_atlases(folder, only=["Liver"])


def relabelled(labels):
    return lambda folder: write_image(labels, folder / "labels/case1.nii.gz")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (shutil.rmtree, "no folder of atlases"),
        (lambda folder: [path.unlink() for path in folder.glob("*/*")], "library is empty"),
        (lambda folder: (folder / "labels/case2.nii.gz").unlink(), "“case2.nii.gz” has no file of the same name"),
        (lambda folder: write_image(LABELS, folder / "labels/case1.nrrd"), "keep one"),
        (relabelled(Image(LABELS.voxels[1:], GRID.cropped(np.s_[1:, :, :]))), "“case1”: The labels do not fit"),
        (relabelled(Image(LABELS.voxels, replace(GRID, origin=(-30, -37.5, -37.5)))), "by up to 7.5 mm"),
        (relabelled(Image(LABELS.voxels / 2, GRID)), "not whole numbers"),
        (relabelled(Image(LABELS.voxels * 0, GRID)), "no structure"),
        (lambda folder: (folder / "dataset.json").write_text('{"labels": ["a"]}'), "dataset.json must be"),
    ],
)
def test_a_bad_library_is_refused_with_its_cause(folder, spoil, words):
    spoil(folder)
    with pytest.raises(InputError, match=words):
        read_atlases(folder)
