import json
import shutil

import pytest

from isowarp import InputError
from isowarp.io import kinds
from isowarp.io.saving import LIST_FILE, prepare_folder, saving


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def save(folder, kind, *names, content="new"):
    with saving(folder, kind) as draft:
        write(draft, dict.fromkeys((kind.record, *names), content))


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != LIST_FILE)
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_a_second_run_replaces_only_its_own_kinds_files(tmp_path):
    write(tmp_path, {"structures/mine.nii.gz": "user"})
    save(tmp_path, kinds.BREATHING, "structures/a.nii.gz", "fields/b.nii.gz", "structures.dcm", content="old")
    save(tmp_path, kinds.QUALITY, content="qa")
    save(tmp_path, kinds.BREATHING)
    assert held(tmp_path) == {"structures/mine.nii.gz": "user", "qa.json": "qa", "result.json": "new"}
    assert {path.name for path in tmp_path.iterdir()} == {LIST_FILE, "structures", "qa.json", "result.json"}


@pytest.mark.parametrize("name", ["labels.nii.gz", "structures/a.nii.gz", "structures", "result.json"])
def test_a_users_file_in_the_way_is_refused_and_nothing_changes(tmp_path, name):
    write(tmp_path, {name: "user"})
    with pytest.raises(InputError, match=f"{name} would be replaced"):
        save(tmp_path, kinds.SEGMENTATION, "labels.nii.gz", "structures/a.nii.gz")
    assert held(tmp_path) == {name: "user"}


def test_another_kinds_file_is_not_taken_until_it_is_gone(tmp_path):
    save(tmp_path, kinds.REGISTRATION, "registration.dcm")
    with pytest.raises(InputError, match=r"registration\.dcm"):
        prepare_folder(tmp_path, kinds.LOCATION)
    (tmp_path / "registration.dcm").unlink()
    save(tmp_path, kinds.LOCATION, "registration.dcm")
    with pytest.raises(InputError, match=r"registration\.dcm"):
        prepare_folder(tmp_path, kinds.REGISTRATION)


def test_a_failure_while_writing_leaves_the_earlier_result_whole(tmp_path):
    save(tmp_path, kinds.TRACKING, "labels.nii.gz", content="old")
    with pytest.raises(FileExistsError):
        save(tmp_path, kinds.TRACKING, "labels.nii.gz", "labels.nii.gz/fails")
    assert held(tmp_path) == {"result.json": "old", "labels.nii.gz": "old"}


def test_an_interrupted_move_leaves_no_record_and_the_next_run_clears_up(tmp_path, monkeypatch):
    def move_until_the_record(source, target):
        if target.name == "result.json":
            raise KeyboardInterrupt
        source.rename(target)

    save(tmp_path, kinds.TRACKING, content="old")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "move", move_until_the_record)
        with pytest.raises(KeyboardInterrupt):
            save(tmp_path, kinds.TRACKING, "trajectories.csv")
    assert held(tmp_path) == {"trajectories.csv": "new"}
    save(tmp_path, kinds.TRACKING)
    assert held(tmp_path) == {"result.json": "new"}


def test_a_result_without_a_list_is_known_by_its_record(tmp_path, caplog):
    record = json.dumps({"linear_fixed_to_moving": [], "value": float("inf")})
    write(tmp_path, {"result.json": record, "field.nii.gz": "old", "registration.dcm": "old"})
    with pytest.raises(InputError, match=r"result\.json"):
        prepare_folder(tmp_path, kinds.ACCUMULATION)
    save(tmp_path, kinds.REGISTRATION, "field.nii.gz")
    assert held(tmp_path) == {"result.json": "new", "field.nii.gz": "new"}
    write(tmp_path / "atlas", {"result.json": '{"atlases": []}', "structures/a.nii.gz": "old"})
    save(tmp_path / "atlas", kinds.SEGMENTATION, "structures/b.nii.gz")
    assert "were kept: structures/a.nii.gz" in caplog.text


def test_a_list_that_names_a_file_outside_its_folder_is_damaged(tmp_path):
    write(tmp_path, {"mine": "user", f"out/{LIST_FILE}": json.dumps({"kinds": {"QA": ["../mine"]}})})
    with pytest.raises(InputError, match="is damaged"):
        save(tmp_path / "out", kinds.QUALITY)
    assert held(tmp_path) == {"mine": "user"}
