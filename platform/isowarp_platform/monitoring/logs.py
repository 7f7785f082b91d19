"""Log lines that hold no patient's data, as text or as JSON.

Only Isowarp's own platform is trusted to word its messages so. Of an exception the type and the place are written,
and never the text, which may quote a file, a query or a row.
"""

import errno
import json
import logging
import re
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from isowarp_platform import faults
from isowarp_platform.monitoring.configuration import OWN_LOGGERS

log = logging.getLogger(__name__)

PLAIN_SPOKEN = ("celery", "kombu", "amqp", "waitress", "psycopg")
"""Their messages are fixed wordings with values filled in, and the wording alone helps."""
WITHHELD = "Its text is withheld, as it could quote a patient's data."
FIELDS = ("job", "attempt", "kind", "queue", "outcome", "method", "route", "status", "user", "duration_s")
"""What a record's `extra` may add."""
MOST_FRAMES = 30
_PLACEHOLDER = re.compile(r"%(\(\w+\))?[-+ #0-9.]*[sdrfi]")

_subject: ContextVar[Mapping[str, object] | None] = ContextVar("subject", default=None)


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """Add these to every line that this thread logs in the block."""
    token = _subject.set(fields)
    try:
        yield
    finally:
        _subject.reset(token)


def guard_process() -> None:
    """Send through the log what Python would print in full: uncaught exceptions, and warnings."""

    def uncaught(error: BaseException | None) -> None:
        if not isinstance(error, SystemExit):
            log.critical("An error was not caught.", exc_info=error)

    def warn(message: object, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
        log.warning("%s at %s:%s.", category.__name__, filename, lineno)

    sys.excepthook = lambda _, error, __: uncaught(error)
    threading.excepthook = lambda event: uncaught(event.exc_value)
    sys.unraisablehook = lambda event: uncaught(event.exc_value)
    warnings.showwarning = warn  # type: ignore[assignment]


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_entry(record), default=str)


class TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = _entry(record)
        time, level, logger, message = map(entry.pop, ("time", "level", "logger", "message"))
        errors = entry.pop("errors", [])
        fields = [f"{name}={value}" for name, value in entry.items()]
        lines = [" ".join([time, level, f"{logger}:", message, *fields])]
        for error in errors:
            lines += [f"  {error['type']} {error.get('code', '')}".rstrip(), *(f"    {at}" for at in error["stack"])]
        return "\n".join(lines)


def _entry(record: logging.LogRecord) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname,
        "logger": record.name,
        "pid": record.process,
    }
    package = record.name.partition(".")[0]
    if package in OWN_LOGGERS:
        entry["message"] = record.getMessage()
        entry |= {name: value for name in FIELDS if (value := vars(record).get(name)) is not None}
    else:
        # Without values to fill in, a message may have had them written into it already.
        is_wording = package in PLAIN_SPOKEN and isinstance(record.msg, str) and record.args
        entry["message"] = " ".join(_PLACEHOLDER.sub("_", record.msg).split()) if is_wording else WITHHELD
        entry["source"] = f"{record.pathname}:{record.lineno}"
    entry |= _subject.get() or {}
    # `extra={"error": ...}` keeps a task's error from any handler that a site adds, too.
    given = [vars(record).get("error"), record.exc_info[1] if record.exc_info else None, *(record.args or ())]
    if error := next((one for one in given if isinstance(one, BaseException)), None):
        entry["errors"] = list(map(_described, faults.causes(error)))
    return entry


def _described(error: BaseException) -> dict[str, object]:
    frames = traceback.walk_tb(error.__traceback__)
    places = [f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}" for frame, line in frames]
    code = errno.errorcode.get(error.errno or 0, "") if isinstance(error, OSError) else faults.database_code(error)
    kind = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    return {"type": kind, **({"code": code} if code else {}), "stack": places[-MOST_FRAMES:]}
