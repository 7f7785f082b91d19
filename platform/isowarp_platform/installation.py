"""Whether this release may use the data folder and the database, and who else is using them."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO

from django.db import connection

from isowarp.errors import InputError
from isowarp.files import replacing
from isowarp.formats import Format
from isowarp_platform import schema, storage

FORMAT_FILE = "format.json"
RESTORING = "isowarp_restoring"
"""A file and a table of this name exist from a restore's first change to its last."""


def join() -> None:
    """From now until this process ends, no restore can start."""
    _lock(fcntl.LOCK_SH, f"A backup is being restored into {storage.folder()}; wait until that has ended.")


@contextmanager
def alone() -> Iterator[None]:
    """Keep every other process out. Afterwards this one has joined."""
    _lock(fcntl.LOCK_EX, f"Isowarp is running on {storage.folder()}; stop its servers and workers first.")
    try:
        yield
    finally:
        join()


def check_usable() -> None:
    """Refuse what a newer release or an unfinished restore left, before anything is changed."""
    check_format()
    tables = connection.introspection.table_names()
    if RESTORING in tables or (storage.folder(RESTORING).exists() and not tables):
        raise InputError("A restore into this installation was interrupted; run `isowarp restore` again.")
    storage.folder(RESTORING).unlink(missing_ok=True)  # The restore died just after it had committed.
    schema.check_known(schema.applied_migrations(), "database")


def check_current() -> None:
    if not (applied := schema.applied_migrations()):
        raise InputError(f"There is no installation for {storage.folder()}; check ISOWARP_DATA.")
    if schema.lacks_some(applied):
        raise InputError(
            "The database is an earlier release's; back it up with that release, or upgrade it with `isowarp verify`."
        )


def check_format() -> None:
    try:
        record = json.loads(storage.folder(FORMAT_FILE).read_bytes())
    except FileNotFoundError:
        record = {}
    except ValueError:
        record = None
    Format.DATA_FOLDER.checked(record)


def stamp() -> None:
    path, content = storage.folder(FORMAT_FILE), json.dumps(Format.DATA_FOLDER.stamped({})) + "\n"
    if not path.exists() or path.read_text() != content:
        with replacing(path, durable=True) as file:
            file.write(content.encode())


def _lock(mode: int, refusal: str) -> None:
    try:
        fcntl.flock(_kept_open(storage.folder("running.lock")), mode | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(refusal) from None


@cache
def _kept_open(path: Path) -> IO[str]:
    """For reading too, which a shared lock over NFS needs."""
    return path.open("a+")
