"""The files of a row that exists before its job has run, such as a study, a validation or a model."""

import shutil
from pathlib import Path
from typing import Any, Protocol

from isowarp_platform import storage


class Keeper(Protocol):
    file_hashes: Any

    @property
    def folder(self) -> Path: ...

    def save(self, *, update_fields: list[str]) -> None: ...


def keep_files(row: Keeper, finished: Path) -> None:
    """Make a finished folder the row's own, in place of any that a dead attempt left.

    Call it inside `Attempt.publishing`. Every attempt has the same target, so an overtaken one must not reach it.
    """
    row.file_hashes = {path.name: storage.file_sha256(path) for path in sorted(finished.iterdir())}
    shutil.rmtree(row.folder, ignore_errors=True)
    with storage.moved(finished, row.folder):
        row.save(update_fields=["file_hashes"])
