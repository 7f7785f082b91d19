import json

import pytest
from typer.testing import CliRunner

import isowarp
from isowarp_cli.main import build_app
from tests.support import gan


def run(*words):
    return CliRunner().invoke(build_app(), list(map(str, words)), catch_exceptions=False).output


def test_a_model_is_trained_on_a_folder_and_registers(tmp_path, monkeypatch):
    gan.shrink(monkeypatch)
    (scans := tmp_path / "scans").mkdir()
    for seed in range(3):
        isowarp.write_image(gan.patient(seed), scans / f"{seed}.nii.gz")
    said = run("train", "registration", scans, "--out", tmp_path / "model", "--steps", 10**6, "--minutes", 0.01)
    assert "The time ran out" in said
    register = "register", scans / "1.nii.gz", scans / "0.nii.gz", "--out", tmp_path / "out"
    run(*register, "--model", gan.model_folder(), "--no-refine")
    record = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (record["method"], record["unfamiliar"]) == ({"name": "learned", "refine": False}, [])
    for options, words in ((["--no-refine"], "add --model"), (["--model", tmp_path, "--levels", 2], "takes the place")):
        with pytest.raises(isowarp.InputError, match=words):
            run(*register, *options)
