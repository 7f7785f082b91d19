import gzip
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from isowarp.errors import InputError
from isowarp_platform import schema, storage
from isowarp_platform.accounts.erasing import erase_patient
from isowarp_platform.audit.models import Event
from isowarp_platform.backups.layout import backups_in
from isowarp_platform.backups.making import make_backup
from isowarp_platform.backups.mirror import files_in, kept_folders
from isowarp_platform.calibrations.models import CalibrationStudy
from isowarp_platform.jobs.attempts import claim
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import PATIENT_ID, publish, queued_registration, stored_result, write_scan
from tests.support.remains import files_holding

FROZEN, WRITING = "Catching up with changes", "Writing the database"


def meanwhile(moment, *actions):
    """Progress that has another connection do one action each time the backup reaches that moment."""
    waiting, last = list(actions), [""]

    def act():
        waiting.pop(0)()
        connection.close()

    def progress(_, message):
        if message == moment != last[0] and waiting:
            with ThreadPoolExecutor() as pool:
                pool.submit(act).result()
        last[0] = message

    return progress


def names_in(backup):
    files = backup.folder / "files"
    return {str(path.relative_to(files)) for path in files.rglob("*") if path.is_file()}


def stored_names():
    return {name for name, _ in files_in(kept_folders())}


def test_a_backup_is_private_audited_and_can_be_checked_without_isowarp(live, tmp_path, program):
    stored_result(live, tmp_path / "scans")
    wanted = stored_names()
    for name in ("scratch/job/part", "compiled/program", "exports/tmpab_12345/draft.dcm"):
        storage.folder(name).parent.mkdir(parents=True, exist_ok=True)
        storage.folder(name).touch()
    backup = make_backup(tmp_path / "backups").backup

    assert names_in(backup) == wanted > {"keys/audit"}
    assert [path for path in storage.tree(backup.folder) if path.stat().st_mode & 0o077] == []
    subprocess.run(
        [program("sha256sum"), "--check", "--strict", "--quiet", "SHA256SUMS"], cwd=backup.folder, check=True
    )
    event, head = Event.objects.order_by("-sequence")[:2]
    assert (event.kind, event.details["sha256"], backup.manifest.head) == ("backup_made", backup.sha256, head.hash)


def test_what_is_published_or_staged_after_the_instant_stays_out_and_what_it_used_stays_in(live, tmp_path):
    attempt = claim(queued_registration(live, tmp_path / "scans").job_id)
    upload = live.upload(*write_scan(tmp_path / "more", patient_id="OTHER"), stage=False)
    before, events = stored_names(), Event.objects.count()
    # As its job leaves it just before committing. Restored, it would stand in the next attempt's way.
    study = CalibrationStudy.objects.create(department=live.department, patient_count=2, settings={}, job=attempt.job)
    study.folder.mkdir(parents=True)
    (study.folder / "study.json").touch()

    made = make_backup(tmp_path / "backups", progress=meanwhile(FROZEN, lambda: (run_queued_jobs(), publish(attempt))))

    assert (upload.folder.exists(), len(list(storage.folder("results").iterdir()))) == (False, 1)
    assert names_in(made.backup) == before
    tables = made.backup.manifest.tables
    assert (made.faults, tables["audit_event"].rows, tables["results_result"].rows) == ([], events, 0)


def test_an_upload_that_comes_and_is_staged_unseen_starts_another_round(live, tmp_path, monkeypatch):
    snapshot, scans = schema.snapshot, [write_scan(tmp_path / "scan")]

    def arriving_just_before():
        if scans:
            live.upload(*scans.pop(), stage=False)
        return snapshot()

    monkeypatch.setattr(schema, "snapshot", arriving_just_before)
    made = make_backup(tmp_path / "backups", progress=meanwhile(FROZEN, run_queued_jobs))
    assert (made.faults, made.backup.manifest.tables["patients_volume"].rows) == ([], 1)
    assert names_in(made.backup) == stored_names()


@pytest.mark.parametrize("moment", ["Copying the files", FROZEN, WRITING])
def test_a_patient_who_is_erased_during_a_backup_is_not_in_it(live, tmp_path, moment):
    patient = stored_result(live, tmp_path / "scans").patient
    erasing = meanwhile(moment, lambda: erase_patient(user=live.admin, patient=patient, ground="requested"))
    made = make_backup(tmp_path / "backups", progress=erasing)

    assert (made.faults, names_in(made.backup)) == ([], {"keys/audit"})
    assert files_holding(tmp_path / "backups", PATIENT_ID) == []
    assert not any(PATIENT_ID.encode() in gzip.decompress(path.read_bytes()) for path in tmp_path.rglob("*.jsonl.gz"))
    assert Event.objects.filter(kind="backup_made").count() == 1


def test_an_interrupted_backup_leaves_nothing_and_a_killed_one_is_cleared_by_the_next(live, tmp_path):
    backups = tmp_path / "backups"

    def die(_, message):
        if message == "Waiting for the disk":
            (draft,) = backups.iterdir()
            shutil.copytree(draft, tmp_path / "killed" / draft.name)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_backup(backups, progress=die)
    assert (list(backups.iterdir()), backups_in(tmp_path / "killed")) == ([], [])
    assert not Event.objects.filter(kind="backup_made").exists()
    assert [make_backup(tmp_path / "killed").backup.folder] == list((tmp_path / "killed").iterdir())


def test_old_backups_go_only_for_a_faultless_one_of_the_same_installation(live, tmp_path):
    result, backups = stored_result(live, tmp_path / "scans"), tmp_path / "backups"

    def aged(name, **options):
        made = make_backup(backups, **options)
        return made, made.backup.folder.rename(backups / f"isowarp-{name}")

    made, first = aged("1")
    foreign = shutil.copytree(first, backups / "isowarp-0") / "backup.json"
    foreign.write_text(foreign.read_text().replace(made.backup.manifest.installation, "another"))
    aged("2")
    assert aged("3", keep=2)[0].deleted == [first]
    (result.folder / "field.nii.gz").unlink()
    made, _ = aged("4", keep=1)
    assert made.faults == [f"The file results/{result.id}/field.nii.gz cannot be read: No such file or directory."]
    assert [path.name[-1] for path in backups_in(backups)] == ["0", "2", "3", "4"]


def test_exports_are_checked_as_they_were_copied(live, tmp_path):
    def export(key):
        (path := storage.folder("exports", live.department.id, key, "dose.dcm")).parent.mkdir(parents=True)
        path.write_text("whole")
        path.with_name("sha256.json").write_text(json.dumps({path.name: storage.file_sha256(path)}))
        return path

    (misread := export("early")).write_text("wrong")
    healing = meanwhile("Checking the audit trail", lambda: (misread.write_text("whole"), export("late")))
    made = make_backup(tmp_path / "backups", progress=healing)
    assert made.faults == [f"The file exports/{live.department.id}/early/dose.dcm was changed."]


def test_a_backup_inside_the_data_folder_is_refused(live):
    with pytest.raises(InputError, match="outside the data folder"):
        make_backup(storage.folder("backups"))
