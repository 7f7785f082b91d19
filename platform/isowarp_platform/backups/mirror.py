"""A copy of the data folder's files that can be brought up to date while they change."""

import errno
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from isowarp.errors import InputError
from isowarp_platform import storage
from isowarp_platform.backups.layout import Advance, copy

LEFT_OUT = {"scratch", "spool", "compiled", "atlas-cache", "lost+found"}
"""Any other folder is kept, so that a new one cannot be forgotten."""
PASSING = ("incoming", "atlas-imports", "checkpoints")
"""A job deletes their files as soon as it has used them."""
DRAFT = re.compile(r"tmp\w{8}|draft-.*|\.isowarp-.*|\.nfs.*|.*\.(part|lock)")
UUID_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
ONE_ROW_EACH = ("archive/", "incoming/")


def kept_folders() -> list[str]:
    """The passing ones first."""
    names = {path.name for path in storage.folder().iterdir() if path.is_dir() and not DRAFT.fullmatch(path.name)}
    return sorted(names - LEFT_OUT, key=lambda name: (name not in PASSING, name))


def files_in(folders: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Named from the data folder. What goes while it is being listed is passed over."""
    for folder in folders:
        with suppress(FileNotFoundError), os.scandir(storage.folder(folder)) as entries:
            for entry in entries:
                if DRAFT.fullmatch(entry.name):
                    continue
                with suppress(FileNotFoundError):
                    if entry.is_dir():
                        yield from files_in([f"{folder}/{entry.name}"])
                    elif entry.is_file():
                        yield f"{folder}/{entry.name}", entry.stat()


class Mirror:
    """Its index is a temporary SQLite file, so millions of files take no memory."""

    def __init__(self, target: Path) -> None:
        self._target = target
        self._index = sqlite3.connect("")
        self._index.executescript(
            "CREATE TABLE copies (name PRIMARY KEY, stamp, sha256, size, wanted) WITHOUT ROWID;"
            "CREATE TABLE owners (key PRIMARY KEY) WITHOUT ROWID"
        )

    def close(self) -> None:
        self._index.close()

    def catch_up(self, folders: Iterable[str], advance: Advance = lambda _: None) -> None:
        """Copy the files that are new or have changed. Every file that is there counts as wanted."""
        for name, status in files_in(folders):
            stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
            same = self._index.execute("UPDATE copies SET wanted = 1 WHERE name = ? AND stamp = ?", (name, stamp))
            if not same.rowcount:
                self._copy(name, stamp, advance)

    def want_none(self) -> None:
        self._index.execute("UPDATE copies SET wanted = 0")

    def want(self, path: Path) -> bool:
        """Keep its copy even if the file has gone. False if there is no copy."""
        return bool(self._index.execute("UPDATE copies SET wanted = 1 WHERE name = ?", [name_of(path)]).rowcount)

    def prune(self, owners: Iterable[str], is_unpublished: Callable[[str], bool]) -> None:
        """Remove the copies that are not wanted, or have no owner.

        `owners` has the names of originals and uploaded files, and the IDs that may stand in any other path. A file
        without one is newer than the rows. Restored, it would be out of an erasure's reach.
        """
        self._index.execute("DELETE FROM owners")
        self._index.executemany("INSERT OR IGNORE INTO owners VALUES (?)", zip(owners))
        for name, wanted in self._index.execute("SELECT name, wanted FROM copies"):
            if not wanted or is_unpublished(name) or not self._is_owned(name):
                self._index.execute("DELETE FROM copies WHERE name = ?", [name])
                (self._target / name).unlink()
                with suppress(OSError):  # It stops at the first folder that is not empty.
                    os.removedirs((self._target / name).parent)

    def sha256(self, path: Path) -> str:
        """Of its copy."""
        if not (found := self._index.execute("SELECT sha256 FROM copies WHERE name = ?", [name_of(path)]).fetchone()):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return str(found[0])

    def hashes(self) -> Iterator[tuple[str, str]]:
        return self._index.execute("SELECT name, sha256 FROM copies ORDER BY name")

    def totals(self) -> tuple[int, int]:
        """How many files, and their bytes."""
        count, size = self._index.execute("SELECT count(*), total(size) FROM copies").fetchone()
        return count, int(size)

    def _copy(self, name: str, stamp: str, advance: Advance) -> None:
        if not name.isprintable() or "\\" in name:
            raise InputError(f"The data folder holds {name!r}, which Isowarp did not write; move it elsewhere.")
        try:
            file = storage.folder(name).open("rb")
        except FileNotFoundError:
            return
        with file:
            entry = (name, stamp, copy(file, self._target / name, advance), file.tell())
        self._index.execute("REPLACE INTO copies VALUES (?, ?, ?, ?, 1)", entry)

    def _is_owned(self, name: str) -> bool:
        keys = (
            [name] if name.startswith(ONE_ROW_EACH) else [part for part in name.split("/") if UUID_NAME.fullmatch(part)]
        )
        return all(self._index.execute("SELECT 1 FROM owners WHERE key = ?", [key]).fetchone() for key in keys)


def name_of(path: Path) -> str:
    return str(path.relative_to(storage.folder()))
