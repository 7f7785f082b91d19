"""Where files lie under the data folder, and how they get there intact."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

from django.conf import settings

from isowarp.errors import InputError
from isowarp_platform import faults

ORIGINAL_MODE = 0o400


def folder(*parts: str | UUID) -> Path:
    return Path(settings.DATA_FOLDER, *map(str, parts))


def original_path(department_id: UUID, sha256: str) -> Path:
    """An archived DICOM file. Departments share nothing, so one cannot learn what another holds."""
    return folder("archive", department_id, sha256[:2], sha256)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def intact(path: Path, sha256: str) -> Path:
    """The path of a stored file, once it has been checked against its recorded hash."""
    if file_sha256(path) != sha256:
        raise InputError("A stored file that this needs is damaged; `isowarp verify` names it.")
    return path


def canonical_json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=str).encode()


def json_sha256(value: object) -> str:
    return hashlib.sha256(canonical_json(value)).hexdigest()


@contextmanager
def taking_turns(work: str) -> Iterator[None]:
    """Wait until no other process or thread is doing that work on this data folder."""
    folder().mkdir(parents=True, exist_ok=True)
    with folder(f"{work}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def sync(paths: Iterable[Path]) -> None:
    """Wait until these files or folders are on the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def tree(root: Path) -> Iterator[Path]:
    """A folder and all below it. Unlike `rglob`, it does not remember what it has listed."""
    for parent, _, names in os.walk(root):
        yield from (Path(parent, name) for name in names)
        yield Path(parent)


def archive_originals(department_id: UUID, files: dict[str, Path]) -> None:
    """Put files, given by hash, durably in the archive. Call it before committing the rows that name them."""
    sync(files.values())
    folders = {folder(), folder("archive")}
    for sha256, source in files.items():
        target = original_path(department_id, sha256)
        target.parent.mkdir(parents=True, exist_ok=True)
        # A link is as atomic as a rename, never replaces an original, and leaves the source for a second attempt.
        with suppress(FileExistsError):
            target.hardlink_to(source)
        target.chmod(ORIGINAL_MODE)
        folders |= {target.parent, target.parent.parent}
    sync(folders if files else ())


@contextmanager
def moved(source: Path, target: Path) -> Iterator[None]:
    """Give a finished folder its lasting name, durably, and remove it if the rows that name it are not committed."""
    sync(tree(source))
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)
    sync([target.parent])
    try:
        yield
    except Exception as error:
        # A connection that breaks during a commit leaves open whether the rows exist, so their files must stay.
        if not faults.is_outage(error):
            shutil.rmtree(target)
        raise
