"""Checks the stored files and the signed rows against their recorded hashes.

An app takes part in two ways. The files of any model with `file_hashes` and a `folder` are checked, and so is whatever
the function `problems` in its module `integrity` looks at.
"""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from django.apps import apps
from django.utils.module_loading import module_has_submodule

from isowarp_platform import storage
from isowarp_platform.patients.models import Instance, Outcome, UploadFile, Volume


def stored_files() -> dict[Path, str]:
    """Every original and every file that a row vouches for, with the hash that it should have."""
    originals = [
        *Instance.objects.values_list("series__study__patient__department_id", "sha256"),
        *UploadFile.objects.filter(outcome=Outcome.CONFLICT).values_list("upload__department_id", "sha256"),
    ]
    files = {storage.original_path(department_id, sha256): sha256 for department_id, sha256 in originals}
    for model in apps.get_models():
        if hasattr(model, "file_hashes") and hasattr(model, "folder"):
            for row in model._default_manager.iterator():
                files |= {row.folder / name: sha256 for name, sha256 in (row.file_hashes or {}).items()}
    return files


def file_problem(path: Path, sha256: str) -> str | None:
    shown = path.relative_to(storage.folder())
    try:
        return None if storage.file_sha256(path) == sha256 else f"The file {shown} was changed."
    except OSError as error:
        return f"The file {shown} cannot be read: {error.strerror}."


def record_problems() -> Iterator[str]:
    """Rows that are no longer what their hashes, or the audit trail, say they were."""
    for volume in Volume.objects.iterator():
        if volume.sha256 != storage.json_sha256(volume.slices):
            yield f"The list of files of {volume} was changed."
    for app in apps.get_app_configs():
        if app.name.startswith("isowarp_platform.") and module_has_submodule(app.module, "integrity"):
            yield from import_module(f"{app.name}.integrity").problems()
