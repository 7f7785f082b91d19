import fcntl

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from isowarp.errors import InputError
from isowarp_platform import installation, storage


@pytest.fixture(autouse=True)
def _folder(site):
    storage.folder().mkdir(exist_ok=True)


def test_a_data_folder_without_a_stamp_is_version_1_and_a_newer_one_is_refused():
    installation.check_usable()
    installation.stamp()
    assert storage.folder("format.json").read_text() == '{"format": 1}\n'
    for content, words in {'{"format": 2}': "format 2, from a newer release", "{": "damaged"}.items():
        storage.folder("format.json").write_text(content)
        with pytest.raises(InputError, match=words):
            installation.check_usable()


@pytest.mark.parametrize("app", ["results", "an_app_to_come"])
def test_a_database_that_a_newer_release_migrated_is_refused(app):
    recorder = MigrationRecorder(connection)
    recorder.record_applied("socialaccount", "0001_initial")
    installation.check_usable()
    recorder.record_applied(app, "9000_later")
    with pytest.raises(InputError, match=f"database is from a newer release.*{app}.9000_later"):
        installation.check_usable()


def test_a_backup_does_not_take_the_database_of_an_earlier_release():
    installation.check_current()
    MigrationRecorder(connection).migration_qs.filter(app="xrays").delete()
    with pytest.raises(InputError, match="back it up with that release"):
        installation.check_current()


def test_nothing_starts_during_a_restore():
    with storage.folder("running.lock").open("a+") as restore:
        fcntl.flock(restore, fcntl.LOCK_EX)
        with pytest.raises(InputError, match="being restored"):
            installation.join()
