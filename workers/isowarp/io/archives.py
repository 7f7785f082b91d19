"""Unpacking zip archives that nobody has vouched for."""

import shutil
import tempfile
import zipfile
import zlib
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from io import BufferedReader, FileIO
from pathlib import Path, PurePosixPath

from isowarp.errors import InputError
from isowarp.io import limits
from isowarp.io.damage import pass_on_machine_fault, refusing

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError, NotImplementedError, OSError)
_ENCRYPTED_FLAG = 0x1


@dataclass(frozen=True)
class Entry:
    name: str
    """As the archive spells it: for showing to the user, never for opening."""
    path: Path


@dataclass(frozen=True)
class BadEntry:
    name: str
    reason: str


@dataclass
class Unpacked:
    files: list[Entry] = field(default_factory=list)
    bad: list[BadEntry] = field(default_factory=list)
    entries: int = 0
    size_bytes: int = 0


class _ArchiveFile(BufferedReader):
    """zipfile reads the list of entries in one call, and everything else in small blocks."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > limits.MAX_LISTING_BYTES:
            raise InputError(
                f"The archive's list of files is past the limit of {limits.MAX_LISTING_BYTES // 2**20} MiB."
            )
        return super().read(size)


def is_zip(path: Path) -> bool:
    """Judged by the first bytes, so that a cut-off archive is still known as one."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[:4] in (b"PK\x03\x04", b"PK\x05\x06") and start[128:] != b"DICM"


def unpack_zip(archive: Path, folder: Path) -> Unpacked:
    """Unpack `archive` and the zips inside it into the empty `folder`, keeping the good entries and listing the bad.

    Raises InputError when the archive as a whole is unreadable or past a limit. The caller removes the folder.
    """
    unpacked = Unpacked()
    _unpack(archive, folder, "", 1, unpacked)
    return unpacked


def _unpack(archive: Path, folder: Path, prefix: str, depth: int, unpacked: Unpacked) -> None:
    with ExitStack() as stack:
        with refusing("The zip archive is damaged or was cut off before its end."):
            opened = stack.enter_context(zipfile.ZipFile(stack.enter_context(_ArchiveFile(FileIO(archive)))))
        entries = [entry for entry in opened.infolist() if not entry.filename.endswith(("/", "\\"))]
        _charge(entries, unpacked)
        for entry in entries:
            name = prefix + entry.filename
            try:
                path = _extract(opened, entry, folder)
                if path.suffix.lower() != ".zip":  # a spreadsheet is a zip too, and stays whole
                    unpacked.files.append(Entry(name, path))
                elif depth == limits.MAX_ARCHIVE_DEPTH:
                    raise InputError(f"Archives may be nested {limits.MAX_ARCHIVE_DEPTH} deep, and this lies deeper.")
                else:
                    _unpack(path, path.with_name(f"{path.name}.d"), f"{name}/", depth + 1, unpacked)
                    path.unlink()
            except InputError as error:
                unpacked.bad.append(BadEntry(name, str(error)))


def _charge(entries: list[zipfile.ZipInfo], unpacked: Unpacked) -> None:
    """Declared sizes can be trusted, because zipfile never returns more of an entry than it declares."""
    count = unpacked.entries + len(entries)
    size_bytes = unpacked.size_bytes + sum(entry.file_size for entry in entries)
    if count > limits.MAX_FILES:
        raise InputError(f"The archive holds more than the limit of {limits.MAX_FILES:,} files.")
    if size_bytes > limits.MAX_UNPACKED_BYTES:
        raise InputError(
            f"The archive unpacks to more than the limit of {limits.MAX_UNPACKED_BYTES // limits.GIB} GiB."
        )
    unpacked.entries, unpacked.size_bytes = count, size_bytes


def _extract(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, folder: Path) -> Path:
    if entry.flag_bits & _ENCRYPTED_FLAG:
        raise InputError("The entry is protected by a password.")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile cannot bound the memory that one block of bzip2 or LZMA expands to, and does not read Deflate64.
        raise InputError("The entry uses an unusual compression method; zip it again with ordinary Deflate.")
    limits.check_file_bytes(entry.file_size)
    path = _free_path(entry.filename, folder)
    try:
        # Always a plain file, so an entry marked as a link cannot redirect a later one.
        with archive.open(entry) as source, path.open("xb") as target:
            shutil.copyfileobj(source, target)
    except _DAMAGE as error:
        pass_on_machine_fault(error)
        with suppress(OSError):
            path.unlink()
        if isinstance(error, OSError) and error.errno is not None:
            raise InputError(f"The entry could not be unpacked: {error.strerror}.") from error
        raise InputError("The entry is damaged.") from error
    return path


def _free_path(name: str, folder: Path) -> Path:
    """An unused path inside `folder`. A repeated name gets a folder of its own, so that both entries are kept."""
    relative = PurePosixPath(name.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts or not relative.parts or relative.parts[0].endswith(":"):
        raise InputError("The entry's name points outside the archive's folder.")
    if len(relative.parts) > limits.MAX_FOLDER_DEPTH:
        raise InputError(f"The entry lies more than {limits.MAX_FOLDER_DEPTH} folders deep.")
    path = folder / relative
    try:
        if path.exists():
            path = Path(tempfile.mkdtemp(dir=path.parent)) / path.name
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        pass_on_machine_fault(error)
        raise InputError(f"The entry's name cannot be used: {error.strerror}.") from error
    return path
