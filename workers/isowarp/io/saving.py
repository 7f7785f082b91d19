"""Saving a result into a folder that may hold an earlier one, other results and the user's own files.

A hidden list says which files each kind of result put there. Only those are ever replaced or deleted.
"""

import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from isowarp.errors import InputError
from isowarp.files import DRAFT_PREFIX
from isowarp.formats import Format
from isowarp.io import limits
from isowarp.io.documents import read_json
from isowarp.io.kinds import Kind
from isowarp.io.records import write_record

LIST_FILE = ".isowarp-files.json"

logger = logging.getLogger(__name__)


def prepare_folder(folder: str | Path, kind: Kind, inputs: Iterable[str | Path | None] = ()) -> None:
    """Create the folder, and refuse before any work what is already known to stand in the way of saving."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    found = _Folder(Path(folder), kind)
    at_stake = {(found.path / name).resolve() for name in found.earlier | kind.fixed_names}
    for path in map(Path, filter(None, inputs)):
        if path.is_file() and path.resolve() in at_stake:
            raise InputError(f"The result would overwrite its own input {path.name}; choose another folder for it.")
    found.check_free(kind.fixed_names)


@contextmanager
def saving(folder: str | Path, kind: Kind) -> Iterator[Path]:
    """An empty folder to write into. If the block ends well, its files take the place of the kind's earlier ones.

    Raises:
        InputError: if a file that is not the kind's own is in the way. The folder is then as it was.
    """
    prepare_folder(folder, kind)
    with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=folder) as draft:
        yield Path(draft)
        _Folder(Path(folder), kind).take(Path(draft))


def saved_files(folder: Path) -> dict[str, set[str]]:
    """By the name of each kind, those of its files that are still there."""
    if not (path := folder / LIST_FILE).exists():
        return {}
    kinds = Format.FILE_LIST.checked(read_json(path, f"the file {path}", limits.MAX_TABLE_BYTES)).get("kinds")
    if not isinstance(kinds, dict) or not all(isinstance(n, list) and all(map(_is_inside, n)) for n in kinds.values()):
        raise InputError(f"The file {path} is damaged; delete it and the earlier results, or choose another folder.")
    return {kind: {name for name in names if (folder / name).is_file()} for kind, names in kinds.items()}


def _is_inside(name: object) -> bool:
    return isinstance(name, str) and not PurePath(name).anchor and ".." not in PurePath(name).parts


class _Folder:
    """A folder as it is now, seen by one kind of result."""

    def __init__(self, path: Path, kind: Kind) -> None:
        self.path, self.kind, self.others = path, kind, saved_files(path)
        self.earlier = {name for key in (kind.name, *kind.outdates) for name in self.others.pop(key, ())}
        self.of_others = {name: other for other, names in self.others.items() for name in names}
        self.has_unlisted_result = kind.record not in {*self.earlier, *self.of_others} and self._has_record()
        if self.has_unlisted_result:
            names = {*kind.fixed_names, *kind.patterns}.difference(self.of_others)
            self.earlier |= {name for name in names if (path / name).is_file()}

    def check_free(self, names: set[str]) -> None:
        for name in sorted(names - self.earlier):
            path = self.path / name
            if other := self.of_others.get(name):
                raise InputError(f"{path} belongs to another result ({other}); choose another folder.")
            is_own = self.has_unlisted_result and path.is_file()
            parents = (self.path / parent for parent in PurePath(name).parents)
            blocking = [parent for parent in parents if os.path.lexists(parent) and not parent.is_dir()]
            if blocking or (os.path.lexists(path) and not is_own):
                raise InputError(
                    f"{next(iter(blocking), path)} would be replaced or taken for part of the result, and is not "
                    "listed as an earlier run's; move it away, or choose another folder."
                )

    def take(self, draft: Path) -> None:
        new = {path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()}
        self.check_free(new)
        # Listed before they arrive, so that the next run can clear up after an interruption.
        self._list(self.earlier | new)
        for name in sorted(self.earlier, key=lambda name: name != self.kind.record):
            (self.path / name).unlink(missing_ok=True)
        for name in sorted(new, key=lambda name: name == self.kind.record):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft / name, self.path / name)
        if gone := self.earlier - new:
            self._list(new)
            for parent in sorted({parent for name in gone for parent in PurePath(name).parents[:-1]}, reverse=True):
                with suppress(OSError):  # it holds something else
                    (self.path / parent).rmdir()
        if self.has_unlisted_result:
            self._warn_of_leftovers(new)

    def _has_record(self) -> bool:
        """Without a list, as from a release that kept none or after copying, only the record says what lies here."""
        try:
            with (self.path / self.kind.record).open("rb") as file:
                record = json.loads(file.read(limits.MAX_TABLE_BYTES))  # not `read_json`: a record may hold infinity
        except (OSError, ValueError, RecursionError):
            return False
        return isinstance(record, dict) and self.kind.member in record

    def _warn_of_leftovers(self, new: set[str]) -> None:
        paths = (path for pattern in self.kind.patterns for path in self.path.glob(pattern))
        if left := sorted({path.relative_to(self.path).as_posix() for path in paths} - {*new, *self.of_others}):
            listed = ", ".join(left[:5]) + ", …" * (len(left) > 5)
            logger.warning("These files in %s are not part of the new result, and were kept: %s", self.path, listed)

    def _list(self, own: set[str]) -> None:
        kinds = {kind: sorted(names) for kind, names in (self.others | {self.kind.name: own}).items() if names}
        write_record(self.path / LIST_FILE, Format.FILE_LIST.stamped({"kinds": kinds}))
