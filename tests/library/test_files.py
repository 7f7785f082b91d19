import os

import pytest

from isowarp.files import replacing


def test_a_file_is_replaced_whole_or_not_at_all_and_follows_the_umask(tmp_path):
    path, umask = tmp_path / "model.json", os.umask(0o022)
    try:
        with replacing(path, durable=True) as file:
            file.write(b"first")
    finally:
        os.umask(umask)
    with pytest.raises(TypeError), replacing(path) as file:
        file.writelines([b"half", None])
    assert (list(tmp_path.iterdir()), path.read_bytes(), path.stat().st_mode & 0o777) == ([path], b"first", 0o644)
