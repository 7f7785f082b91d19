"""Checks the stored files and the signed rows against their recorded hashes.

An app takes part in two ways. The files of any model with `file_hashes` and a `folder` are checked, and so is whatever
its module `integrity` looks at: rows in `problems()`, and files that no row lists in `file_problems(check)`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from django.apps import apps
from django.utils.module_loading import module_has_submodule

from isowarp.progress import Progress, silent
from isowarp_platform import storage
from isowarp_platform.audit.chain import check_chain
from isowarp_platform.patients.models import Instance, Outcome, UploadFile, Volume

CHUNK_ROWS = 200


@dataclass
class Check:
    """All that `isowarp verify` checks. The counts and the head are known once `problems` has run out."""

    known_head: str = ""
    sha256_of: Callable[[Path], str] = storage.file_sha256
    """Takes a path in the data folder."""
    folder: Path = field(default_factory=storage.folder)
    """Where the checked files lie: the data folder, or the copy of it that `sha256_of` speaks for."""
    events: int = 0
    files: int = 0
    head: str = ""

    def problems(self, progress: Progress = silent) -> Iterator[str]:
        progress(0, "Checking the audit trail")
        chain = check_chain(self.known_head)
        self.events, self.head = chain.events, chain.head
        yield from chain.problems
        progress(0.2, "Checking the records")
        try:
            yield from record_problems()
        except Exception:
            if not chain.problems:
                raise
            yield "The records cannot all be compared with the changed audit trail."
        self.files = sum(1 for _ in stored_files())
        for index, (path, sha256) in enumerate(stored_files()):
            progress(0.3 + 0.7 * index / max(self.files, 1), "Checking the files")
            if problem := self.file_problem(path, sha256):
                yield problem
        for file_problems in _hooks("file_problems"):
            yield from file_problems(self)

    def file_problem(self, path: Path, sha256: str) -> str | None:
        shown = path.relative_to(storage.folder())
        try:
            return None if self.sha256_of(path) == sha256 else f"The file {shown} was changed."
        except OSError as error:
            return f"The file {shown} cannot be read: {error.strerror}."


def vouching_models() -> list[Any]:
    return [model for model in apps.get_models() if hasattr(model, "file_hashes") and hasattr(model, "folder")]


def stored_files() -> Iterator[tuple[Path, str]]:
    """Every original and every file that a row vouches for, with the hash that it should have."""
    filed = Instance.objects.values_list("series__study__patient__department_id", "sha256")
    held = UploadFile.objects.filter(outcome=Outcome.CONFLICT).values_list("upload__department_id", "sha256")
    for department_id, sha256 in filed.order_by().union(held.order_by()).iterator():
        yield storage.original_path(department_id, sha256), sha256
    for model in vouching_models():
        for row in model.objects.only("file_hashes").iterator():
            yield from ((row.folder / name, sha256) for name, sha256 in (row.file_hashes or {}).items())


def record_problems() -> Iterator[str]:
    """Rows that are no longer what their hashes, or the audit trail, say they were."""
    for volume in Volume.objects.iterator(CHUNK_ROWS):
        if volume.sha256 != storage.json_sha256(volume.slices):
            yield f"The list of files of {volume} was changed."
    for problems in _hooks("problems"):
        yield from problems()


def _hooks(name: str) -> Iterator[Callable[..., Iterator[str]]]:
    for app in apps.get_app_configs():
        if app.name.startswith("isowarp_platform.") and module_has_submodule(app.module, "integrity"):
            module = import_module(f"{app.name}.integrity")
            if hasattr(module, name):
                yield getattr(module, name)
