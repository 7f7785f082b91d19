import fcntl
import json
import math
import shutil
from dataclasses import replace

import psycopg
import pytest
from django.db import IntegrityError, connection
from django.db.migrations.loader import MigrationLoader
from hypothesis import example, given
from hypothesis import strategies as st

from isowarp.errors import InputError
from isowarp.progress import silent
from isowarp_platform import schema, startup, storage
from isowarp_platform.audit.models import Event
from isowarp_platform.backups import restoring, rows
from isowarp_platform.backups.layout import Backup
from isowarp_platform.backups.making import make_backup
from isowarp_platform.backups.mirror import files_in, kept_folders
from isowarp_platform.backups.restoring import check_backup, restore_backup
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.models import Job, JobKind
from isowarp_platform.jobs.services import create_job
from isowarp_platform.patients.models import Volume
from isowarp_platform.results.models import Result
from tests.support import installations
from tests.support.deciding import rule
from tests.support.installations import contents, opened
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import queued_registration, stored_result, write_scan


@pytest.fixture
def result(live, tmp_path):
    return stored_result(live, tmp_path / "scans")


@pytest.fixture
def backup(result, tmp_path):
    return make_backup(tmp_path / "backups").backup


def assert_empty():
    assert (connection.introspection.table_names(), kept_folders()) == ([], [])
    assert not storage.folder("isowarp_restoring").exists()


def edit_manifest(folder, **changes):
    """With its checksum, as another release would have written it."""
    path, listing = folder / "backup.json", folder / "SHA256SUMS"
    before = storage.file_sha256(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    listing.write_text(listing.read_text().replace(before, storage.file_sha256(path)))


def test_a_restore_gives_every_row_and_file_back_and_settles_the_jobs(live, result, quick_tables, tmp_path):
    rule(live, result, "accepted")
    running = claim(queued_registration(live, tmp_path / "more").job_id).job
    upload = live.upload(*write_scan(tmp_path / "last"), stage=False)
    sending = create_job(user=None, kind=JobKind.SENDING, subject=result, department_id=live.department.id)
    before, backup = contents(), make_backup(tmp_path / "backups").backup

    with opened(tmp_path / "new"):
        done = restore_backup(tmp_path / "backups")
        after = contents()
        assert {key for key in before if after[key] != before[key]} == {("jobs_job", j.id) for j in (running, sending)}
        states = dict(Job.objects.values_list("id", "state"))
        assert [states[one] for one in (running.id, upload.job_id, sending.id)] == ["queued", "queued", "failed"]
        assert (done.resumed_jobs, done.failed_jobs, done.faults) == (2, 1, [])
        assert Event.objects.get(kind="backup_restored").details["sha256"] == backup.sha256
        with pytest.raises(IntegrityError, match="append-only"):
            Event.objects.update(kind="viewed")
        Job.objects.filter(id=running.id).update(state="cancelled")
        run_queued_jobs()
        assert Volume.objects.count() == 5
        with pytest.raises(InputError, match="database is in use"):
            restore_backup(backup.folder)
        assert Result.objects.get().standing == "accepted"
        assert make_backup(tmp_path / "backups", keep=1).deleted == []  # A rehearsal must not prune the original's.


def test_a_damaged_or_newer_backup_is_refused_and_leaves_nothing(backup, result, tmp_path):
    def cut(path):
        path.write_bytes(path.read_bytes()[:-1])

    def relist(folder, change):
        (folder / "SHA256SUMS").write_text("".join(change((folder / "SHA256SUMS").read_text().splitlines(True))))

    field = f"files/results/{result.id}/field.nii.gz"
    harms = [
        (lambda at: cut(at / field), "field.nii.gz does not match its checksum"),
        (lambda at: (at / "files/keys/audit").unlink(), "keys/audit is missing"),
        (lambda at: cut(at / "rows/audit_event.jsonl.gz"), "audit_event.jsonl.gz does not match"),
        (lambda at: cut(at / "backup.json"), "backup.json does not match"),
        (lambda at: (at / "backup.json").write_bytes(b"\xff{"), "backup.json is not JSON"),
        (lambda at: cut(at / "SHA256SUMS"), "cannot be read at line"),
        (lambda at: relist(at, lambda lines: lines[:1] + lines[2:]), "does not list what"),
        (lambda at: relist(at, lambda lines: [*lines[:-1], lines[-2]]), "cannot be read at line"),
        (lambda at: relist(at, lambda lines: [*lines, f"{'0' * 64}  rows/zz/../../../y\n"]), "cannot be read at line"),
        (lambda at: edit_manifest(at, tables=None), "backup.json lacks a part"),
        (lambda at: edit_manifest(at, format=2), "backup has format 2, from a newer release"),
        (lambda at: edit_manifest(at, data_format=2), "data folder has format 2"),
        (lambda at: edit_manifest(at, migrations=[["jobs", "9000_later"]]), "newer release.*jobs.9000_later"),
        (shutil.rmtree, "There is no backup"),
    ]
    with opened(tmp_path / "new"):
        assert check_backup(backup.folder) == backup
        for number, (harm, words) in enumerate(harms):
            harm(copy := shutil.copytree(backup.folder, tmp_path / f"copy-{number}"))
            for use in (check_backup, restore_backup):
                with pytest.raises(InputError, match=words):
                    use(copy)
            assert_empty()


def test_only_an_empty_installation_that_is_not_running_takes_a_backup(backup, tmp_path):
    with opened(tmp_path / "new"):
        with storage.folder("running.lock").open("a+") as other_process:
            fcntl.flock(other_process, fcntl.LOCK_SH)
            with pytest.raises(InputError, match="stop its servers and workers"):
                restore_backup(backup.folder)
        storage.folder("keys").mkdir()
        storage.folder("keys", "audit").write_text("Another installation's.")
        with pytest.raises(InputError, match="holds keys/audit"):
            restore_backup(backup.folder)
        connection.cursor().execute("CREATE TABLE payroll (amount integer)")
        with pytest.raises(InputError, match="holds the table payroll"):
            restore_backup(backup.folder)
        assert storage.folder("keys", "audit").read_text() == "Another installation's."


@pytest.mark.embedded_only("It restores into SQLite only.")
def test_a_restore_that_does_not_verify_is_undone_and_a_killed_one_can_only_be_repeated(
    result, quick_tables, tmp_path, monkeypatch
):
    Result.objects.update(device="another")
    backup = make_backup(tmp_path / "backups").backup
    with opened(tmp_path / "new"):
        with pytest.raises(InputError, match="had faults when this backup was made"):
            restore_backup(backup.folder)
        edit_manifest(backup.folder, faults=0)
        with pytest.raises(InputError, match=f"Nothing was restored.*Result {result.id} is not what"):
            restore_backup(backup.folder)
        assert_empty()
        assert b"PH-4711" not in storage.folder("isowarp.sqlite3").read_bytes()

        def kill(_, message):
            if message == "Upgrading the database":
                killed.setattr(restoring, "_clear", lambda **_: None)
                raise SystemExit

        with monkeypatch.context() as killed, pytest.raises(SystemExit):
            restore_backup(backup.folder, progress=kill)
        with pytest.raises(InputError, match="run `isowarp restore` again"):
            startup.prepare()
        assert len(restore_backup(backup.folder, accept_faults=True).faults) == 1


@pytest.mark.embedded_only("It chooses its own databases.")
def test_a_backup_of_an_earlier_schema_is_loaded_and_then_migrated(backup, tmp_path):
    """Release 0.1.0 made no backups, but its tables are the furthest from today's, with a data migration between."""
    facts, folder = installations.unpacked("0.1.0", tmp_path / "old"), tmp_path / "old" / "backup"
    shutil.copytree(tmp_path / "old" / "data", folder / "files")
    with opened(tmp_path / "old" / "data"):
        migrations = schema.applied_migrations()
        tables = rows.write_tables(MigrationLoader(None).project_state(migrations).apps, folder, silent)
        files = sorted((name, storage.file_sha256(storage.folder(name))) for name, _ in files_in(kept_folders()))
    changes = {"migrations": migrations, "tables": tables, "files": len(files), "head": facts["head"]}
    Backup.seal(folder, replace(backup.manifest, **changes), files)

    with opened(tmp_path / "new"):
        restore_backup(folder)
        installations.assert_answers_as_the_release_did(facts)


def test_postgresql_returns_every_number_as_it_was_hashed(postgres):
    values = st.floats(allow_nan=False, allow_infinity=False) | st.integers() | st.text(st.sampled_from('-0.e+1"\\é'))
    with psycopg.connect(postgres.create_database()) as database:

        @given(st.lists(values))
        @example([-0.0, 0.0, 1e20, -1.5e300, 1e-7, 5e-324, 10**20, "-0.0", '"1e+20', -0.05, math.pi])
        def returns(stored):
            (back,) = database.execute("SELECT %s::jsonb", [rows.steady_json(json.dumps(stored))]).fetchone()
            assert storage.canonical_json(back) == storage.canonical_json(stored)

        returns()
