import pytest

from isowarp.io.records import as_text, emptied


@pytest.mark.parametrize(
    ("name", "cell"), [("PTV-1", "PTV-1"), ("=PTV", "'=PTV"), (" @Cord", "' @Cord"), ("Lung;-1", "Lung;'-1")]
)
def test_a_name_is_never_a_formula(name, cell):
    assert as_text(name) == cell


def test_only_an_earlier_runs_files_are_removed(tmp_path):
    for name in ("result.json", "picture-1.png", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in emptied(tmp_path, "result.json", "picture-*.png").iterdir()] == ["notes.txt"]
