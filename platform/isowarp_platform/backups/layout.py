"""A backup's folder: a manifest, each table's rows, the data folder's files, and a checksum for every one of them."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from heapq import merge
from pathlib import Path
from typing import IO

from pydantic import TypeAdapter, ValidationError

from isowarp import __version__
from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.progress import Progress
from isowarp_platform import storage
from isowarp_platform.schema import Migration

MANIFEST = "backup.json"
CHECKSUMS = "SHA256SUMS"
"""As `sha256sum --check` reads it, so a backup can be checked without Isowarp."""
FILES, ROWS = "files", "rows"
PREFIX = "isowarp-"
UNFINISHED = ".unfinished-"
LINE = re.compile(rf"([0-9a-f]{{64}})  ({MANIFEST}|(?:{FILES}/[^/]+|{ROWS})/[^\0]+)\n")
LONGEST_LINE = 5_000
MOST_MANIFEST_BYTES = 10_000_000
CHUNK_BYTES = 1 << 20

Advance = Callable[[int], None]
"""Told how many more bytes are done."""


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: int


@dataclass(frozen=True)
class Manifest:
    installation: str
    """The hash of its first audit event or else its latest restore, so that a restored copy is another one."""
    made_at: datetime
    """The instant that the backup shows."""
    database: str
    migrations: list[Migration]
    tables: dict[str, Table]
    files: int
    file_bytes: int
    events: int
    head: str
    faults: int
    """How many `isowarp verify` would have named."""
    software_version: str = __version__
    data_format: int = Format.DATA_FOLDER.version


class DamageError(InputError):
    def __init__(self, name: str, what: str) -> None:
        super().__init__(f"The backup is damaged: {name} {what}.")


@dataclass(frozen=True)
class Backup:
    folder: Path
    manifest: Manifest

    @classmethod
    def at(cls, folder: Path) -> "Backup":
        """The backup in that folder, or the only one below it. This reads the manifest alone."""
        if folder.resolve().name.startswith(UNFINISHED):
            raise InputError(f"{folder} is what an interrupted backup left, and cannot be restored.")
        if not any((folder / name).exists() for name in (MANIFEST, CHECKSUMS)):
            if not (found := backups_in(folder)):
                raise InputError(f"There is no backup in {folder}.")
            if len(found) > 1:
                raise InputError(f"{folder} holds {len(found)} backups; name one, such as the newest, {found[-1]}.")
            folder = found[0]
        try:
            with _opened(folder, MANIFEST) as file:
                record = json.loads(file.read(MOST_MANIFEST_BYTES))
        except (json.JSONDecodeError, UnicodeError, RecursionError):
            raise DamageError(MANIFEST, "is not JSON") from None
        try:
            manifest = TypeAdapter(Manifest).validate_python(Format.BACKUP.checked(record))
        except ValidationError:
            raise DamageError(MANIFEST, "lacks a part") from None
        Format.DATA_FOLDER.checked({"format": manifest.data_format})
        return cls(folder, manifest)

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest, files: Iterable[tuple[str, str]]) -> "Backup":
        """Write the manifest and the checksums, given the files' names in order with their hashes, and sync all."""
        record = Format.BACKUP.stamped(TypeAdapter(Manifest).dump_python(manifest, mode="json"))
        (folder / MANIFEST).write_text(json.dumps(record, indent=1) + "\n")
        own = ((name, storage.file_sha256(folder / name)) for name in (MANIFEST, *map(rows_file, manifest.tables)))
        listed = merge(sorted(own), ((f"{FILES}/{name}", sha256) for name, sha256 in files))
        with (folder / CHECKSUMS).open("w", encoding="utf-8") as listing:
            listing.writelines(f"{sha256}  {name}\n" for name, sha256 in listed)
        storage.sync(storage.tree(folder))
        return cls(folder, manifest)

    @property
    def sha256(self) -> str:
        """One hash for all that it holds, which the audit trail records."""
        return storage.file_sha256(self.folder / CHECKSUMS)

    def check_records(self) -> None:
        """Check all but the files, which are most of it, and that none of them is missing."""
        wanted, files = {MANIFEST, *map(rows_file, self.manifest.tables)}, 0
        for name, sha256 in self._listed():
            if name in wanted:
                wanted.remove(name)
                self._read(name, sha256, None, lambda _: None)
            elif name.startswith(f"{FILES}/"):
                _opened(self.folder, name).close()
                files += 1
        if wanted or files != self.manifest.files:
            raise DamageError(CHECKSUMS, f"does not list what {MANIFEST} does")

    def read_files(self, into: Path | None, advance: Advance) -> None:
        """Check the files, and copy them `into` a folder if one is given."""
        for name, sha256 in self._listed():
            if name.startswith(f"{FILES}/"):
                self._read(name, sha256, into and into / Path(name).relative_to(FILES), advance)

    def _read(self, name: str, sha256: str, target: Path | None, advance: Advance) -> None:
        with _opened(self.folder, name) as file:
            if copy(file, target, advance) != sha256:
                raise DamageError(name, "does not match its checksum")

    def _listed(self) -> Iterator[tuple[str, str]]:
        """In order of name, so that a line which stands twice, in place of another, shows."""
        previous = ""
        with _opened(self.folder, CHECKSUMS) as listing:
            for number, line in enumerate(iter(lambda: listing.readline(LONGEST_LINE), b""), 1):
                found = LINE.fullmatch(line.decode(errors="replace"))
                if not found or found[2] <= previous or {"", ".", ".."} & set(found[2].split("/")):
                    raise DamageError(CHECKSUMS, f"cannot be read at line {number}")
                yield (previous := found[2]), found[1]


def rows_file(table: str) -> str:
    return f"{ROWS}/{table}.jsonl.gz"


def backups_in(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(path.parent for path in folder.glob(f"{PREFIX}*/{MANIFEST}"))


def copy(source: IO[bytes], target: Path | None, advance: Advance) -> str:
    """Read it once, write it to `target` if there is one, and give its hash."""
    digest = hashlib.sha256()

    def chunks() -> Iterator[bytes]:
        while chunk := source.read(CHUNK_BYTES):
            digest.update(chunk)
            advance(len(chunk))
            yield chunk

    if target:
        target.parent.mkdir(parents=True, exist_ok=True)
    with (target or Path(os.devnull)).open("wb") as file:
        file.writelines(chunks())
    return digest.hexdigest()


def advancing(progress: Progress, total_bytes: int, message: str) -> Advance:
    done = 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        progress(min(done / max(total_bytes, 1), 1), message)

    return advance


def _opened(folder: Path, name: str) -> IO[bytes]:
    if not (folder / name).is_file():
        raise DamageError(name, "is missing")
    return (folder / name).open("rb")
