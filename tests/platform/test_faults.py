"""The drivers' real errors are told apart."""

import sqlite3
from contextlib import closing

import psycopg
import pytest
from django.db import DatabaseError, connection

from isowarp_platform import faults


def as_django_raises(error, driver):
    wrapper = type(connection.wrap_database_errors)(type("Wrapper", (), {"Database": driver}))
    with pytest.raises(DatabaseError) as caught, wrapper:
        raise error
    return caught.value


def test_sqlites_errors(tmp_path):
    def explained(database, statement):
        with pytest.raises(sqlite3.Error) as caught:
            database.execute(statement)
        return faults.explanation(as_django_raises(caught.value, sqlite3))

    with (
        closing(sqlite3.connect(tmp_path / "db")) as one,
        closing(sqlite3.connect(tmp_path / "db", timeout=0)) as other,
    ):
        one.executescript("CREATE TABLE t (x); PRAGMA max_page_count = 2")
        assert explained(one, "INSERT INTO t VALUES (zeroblob(100000))") == faults.DISK_FULL
        assert explained(one, "SELECT missing FROM t") == ""
        one.executescript("BEGIN IMMEDIATE")
        assert explained(other, "INSERT INTO t VALUES (1)") == faults.DATABASE_AWAY


@pytest.mark.parametrize(
    ("name", "explanation"),
    [
        ("DiskFull", faults.DISK_FULL),
        ("AdminShutdown", faults.DATABASE_AWAY),
        ("DeadlockDetected", faults.DATABASE_AWAY),
        ("ReadOnlySqlTransaction", faults.DATABASE_AWAY),
        ("ConnectionTimeout", faults.DATABASE_AWAY),
        ("UniqueViolation", ""),
        ("ProgramLimitExceeded", ""),
    ],
)
def test_postgresqls_errors(name, explanation):
    assert faults.explanation(as_django_raises(getattr(psycopg.errors, name)(), psycopg)) == explanation
