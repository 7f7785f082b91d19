import json
from pathlib import Path

import numpy as np
import pytest

from isowarp import InputError, read_calibration
from isowarp.formats import Format
from isowarp.io import models
from isowarp.io.calibrations import read_report
from isowarp.segmentation.store import read_arrays, write_arrays
from isowarp.settings.validation import Validation
from isowarp_platform.viewing.manifests import read_json

WEIGHTS = {"weight": np.ones(3, np.float32)}


def test_a_record_without_a_stamp_is_version_1():
    assert Format.POSE.checked({"a": 1}) == Format.POSE.checked(Format.POSE.stamped({"a": 1})) == {"a": 1}


@pytest.mark.parametrize("record", [[], None, *({"format": version} for version in ("1", 1.0, True, 0, None))])
def test_a_stamp_that_is_no_version_is_damage(record):
    with pytest.raises(InputError, match="damaged"):
        Format.POSE.checked(record)


@pytest.mark.parametrize(
    "read",
    [
        read_calibration,
        read_report,
        read_json,
        lambda path: read_arrays(path, 0),
        lambda path: models.read_card(path.parent),
        lambda path: Validation.from_record(json.loads(path.read_text())),
    ],
)
def test_each_reader_refuses_a_newer_format_before_it_looks_at_the_rest(read, tmp_path):
    (path := tmp_path / "model.json").write_text('{"format": 99, "all": "new"}')
    with pytest.raises(InputError, match="format 99, from a newer release"):
        read(path)


def test_what_a_newer_release_writes_is_refused(tmp_path, monkeypatch):
    checkpoint = models.CheckpointFile(tmp_path, "settings")
    with monkeypatch.context() as newer:
        for kind in Format:
            newer.setattr(kind, "version", kind.version + 1)
        checkpoint.save(WEIGHTS, {"step": 3})
        models.write_model(tmp_path, models.ModelCard("motion", {}, [], [], [], {}, 2, 1.0, 3, "cpu", "0"), WEIGHTS)
        write_arrays(tmp_path / "atlas", {}, [])
        assert checkpoint.load()[1] == {"step": 3}
    for read in (checkpoint.load, lambda: models.read_card(tmp_path), lambda: read_arrays(tmp_path / "atlas", 0)):
        with pytest.raises(InputError, match="from a newer release"):
            read()


def test_the_manual_lists_every_format_at_its_version():
    page = (Path(__file__).parents[2] / "docs" / "backup.md").read_text()
    assert [kind for kind in Format if f"| `{kind.name}` | {kind.version} |" not in page] == []
