"""Faults of the installation, which are nobody's input: a full disk, and a database that is away for a while."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress

from django.conf import settings
from django.db import DatabaseError, InterfaceError, OperationalError

RESERVE_BYTES = 16 * 1024**2
"""Files leave this much of the disk to the database, so that it can still record what went wrong."""
DISK_FULL = "The server's disk is full; try again once an administrator has made room."
DATABASE_AWAY = "The database is not answering; try again in a moment."

_SQLITE_FULL = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
_SQLITE_PASSING = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_PROTOCOL")
_POSTGRESQL_FULL = "53100"
# Lost connections, deadlocks, too many clients, shutdowns, and a server that has become a standby (appendix A).
_POSTGRESQL_PASSING = ("08", "40", "53", "55P03", "57", "25006", "25P03")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that led to it."""
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def database_code(error: BaseException) -> str:
    """SQLite's name or PostgreSQL's number for the error of a driver. Unlike its text, that quotes no data."""
    return str(getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None) or "")


def is_disk_full(error: BaseException) -> bool:
    return any(
        getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or database_code(cause) in (*_SQLITE_FULL, _POSTGRESQL_FULL)
        for cause in causes(error)
    )


def is_outage(error: BaseException) -> bool:
    """Whether the database failed in a way that passes, so that the same work may succeed later."""
    return not is_disk_full(error) and any(map(_is_passing, causes(error)))


def explanation(error: BaseException) -> str:
    """A sentence for the user, or an empty one if the error is none of these faults."""
    return DISK_FULL if is_disk_full(error) else DATABASE_AWAY if is_outage(error) else ""


def has_room() -> bool:
    with suppress(FileNotFoundError):
        return shutil.disk_usage(settings.DATA_FOLDER).free >= RESERVE_BYTES
    return True


def require_room() -> None:
    if not has_room():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _is_passing(error: BaseException) -> bool:
    if not isinstance(error, DatabaseError | InterfaceError):
        return False
    if code := database_code(error.__cause__ or error):
        return code.startswith((*_SQLITE_PASSING, *_POSTGRESQL_PASSING))
    return isinstance(error, OperationalError | InterfaceError)  # no server was there to give a code
