"""Whether this process can reach what it needs. Each answer is one fixed word, because anyone may ask."""

import logging
import tempfile
from collections.abc import Callable
from functools import cache

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from isowarp_platform import faults, schema, storage
from isowarp_platform.jobs import broker
from isowarp_platform.pairing import check_pairing

log = logging.getLogger(__name__)


def readiness() -> dict[str, bool]:
    """Not the broker, without which jobs still run, and not a full disk, with which results can still be read."""
    database = _passes(_check_database)
    return {
        "database": database,
        "schema": database and _passes(_check_schema),
        "data_folder": _passes(_check_writable) and (not database or _passes(check_pairing)),
    }


def broker_answers() -> bool:
    return _passes(_check_broker)


def _passes(check: Callable[[], None]) -> bool:
    try:
        check()
    except Exception as error:
        log.warning("The check %s failed with %s.", check.__name__.lstrip("_"), type(error).__name__)
        return False
    return True


def _check_database() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


def _check_schema() -> None:
    """Another host may have upgraded the database, or nobody has yet."""
    applied = MigrationRecorder(connection).migration_qs.filter(app__in=schema.own_apps()).values_list("app", "name")
    if set(applied) != _own_migrations():
        raise LookupError


@cache
def _own_migrations() -> set[schema.Migration]:
    return {key for key in MigrationLoader(None).disk_migrations if key[0] in schema.own_apps()}


def _check_writable() -> None:
    try:
        tempfile.TemporaryFile(dir=storage.folder()).close()
    except OSError as error:
        if not faults.is_disk_full(error):
            raise


def _check_broker() -> None:
    with broker.connected() as link:
        link.channel()
