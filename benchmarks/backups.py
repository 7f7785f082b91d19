"""Backs up and restores with the real commands, on SQLite and a private PostgreSQL.

python -m benchmarks.backups busy [DICOM...]    the demo and those folders, while a worker and users are at work
python -m benchmarks.backups scale              time and memory, with simulated events and files
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.servers import Postgres

ISOWARP = str(Path(sys.executable).with_name("isowarp"))
FILE_BYTES = 4096


def run(*arguments, data=None, database_url=None, meanwhile=lambda: time.sleep(0.05)):
    """Run a command to its end, and print its time and peak memory."""
    variables = os.environ | ({"ISOWARP_DATA": str(data)} if data else {})
    variables |= {"ISOWARP_DATABASE_URL": database_url} if database_url else {}
    started, before, peak_kb = time.perf_counter(), os.times(), 0
    with subprocess.Popen([ISOWARP, *map(str, arguments)], env=variables) as process:
        while process.poll() is None:
            # `getrusage` would count this process's own memory, from before the command replaced it.
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak_kb = int(found[1]) if found else peak_kb
            meanwhile()
    if process.returncode:
        sys.exit(process.returncode)
    cpu_s = sum(os.times()[2:4]) - sum(before[2:4])
    took = f"{time.perf_counter() - started:.1f} s, {cpu_s:.1f} s of CPU, {peak_kb / 1024:.0f} MB"
    print(f"== {arguments[0]}{' (PostgreSQL)' * bool(database_url)}: {took}\n", flush=True)


@contextmanager
def worker():
    with subprocess.Popen([ISOWARP, "worker"]) as process:
        try:
            yield
        finally:
            process.terminate()


def shown():
    """Every result's hash and decisions, and slices of every image, as the API and the viewer give them."""
    from django.test import Client

    from isowarp_platform.accounts.models import User
    from isowarp_platform.results.models import Result
    from tests.support.installations import fetched, slices_shown

    browser = Client(headers={"Host": "localhost"})
    browser.force_login(User.objects.get(username="admin"), "django.contrib.auth.backends.ModelBackend")
    decisions = fetched(browser, [f"/api/results/{result.id}/decisions" for result in Result.objects.all()])
    return slices_shown(browser) | decisions | {result.id: result.sha256 for result in Result.objects.all()}


def busy(folder, postgres, dicom):
    run("demo", "--coarse", "--no-serve")
    if dicom:
        run("import", *dicom)
    from isowarp.errors import InputError
    from isowarp_platform.accounts.erasing import erase_patient
    from isowarp_platform.accounts.models import Department, User
    from isowarp_platform.audit.models import Event
    from isowarp_platform.jobs.models import Job
    from isowarp_platform.patients.models import Patient
    from isowarp_platform.registrations.models import Registration
    from isowarp_platform.registrations.services import request_registration
    from isowarp_platform.results.models import Result
    from tests.support.deciding import rule
    from tests.support.installations import opened
    from tests.support.platform import Site
    from tests.support.platform_data import write_scan
    from tests.support.platform_server import wait_for

    users = (User.objects.get(username=name) for name in ("uploader", "reviewer", "auditor", "admin"))
    site, pair, numbers = Site(Department.objects.get(), None, *users, None), Registration.objects.first(), count()
    for result in Result.objects.filter(kind="registration").order_by("created_at"):
        failing = result.proposed_verdict == "fail"
        rule(site, result, "accepted" if result.derived.exists() and not failing else "rejected")
    before = shown()

    def use():
        number = next(numbers)
        site.upload(*write_scan(folder / "scans", patient_id=f"BUSY-{number}"), stage=False)
        if Job.objects.filter(kind="registration", finished_at=None).count() < 2:
            request_registration(user=site.uploader, fixed=pair.fixed, moving=pair.moving, method={"name": "rigid"})
        time.sleep(1)
        if Event.objects.filter(kind="patient_erased").count() < 2 and number % 4 == 3:
            with suppress(InputError, Patient.DoesNotExist):  # Refused while an upload is being staged.
                patient = Patient.objects.filter(dicom_id__startswith="BUSY").earliest("created_at")
                erase_patient(user=site.admin, patient=patient, ground="requested")

    with worker():
        use()
        wait_for(Job.objects.filter(kind="registration", state="running").exists, timeout_s=300)
        first = Event.objects.latest("sequence").sequence
        run("backup", folder / "backup", meanwhile=use)
    kinds = list(Event.objects.filter(sequence__gt=first).values_list("kind", flat=True))
    print("During the backup:", {kind: kinds.count(kind) for kind in sorted(set(kinds))}, "\n")

    restored, url = {}, postgres.create_database()
    for name, source, database_url in (
        ("sqlite", "backup", None),
        ("postgresql", "backup", url),
        ("back", "second", None),
    ):
        if source == "second":
            run("backup", folder / source, data=folder / "postgresql", database_url=url)
        run("restore", folder / source, data=folder / name, database_url=database_url)
        with opened(folder / name, database_url):
            restored[name] = shown()
        if not before.items() <= restored[name].items() == restored["sqlite"].items():
            sys.exit(f"The installation {name} shows something else.")
    print(
        f"All three agree on {len(restored['back'])} hashes, decisions and slices, {len(before)} of them from before."
    )


def scale(folder, postgres, events, files, large_mb):
    from django.db import connection, transaction
    from django.utils import timezone

    from isowarp_platform import storage
    from isowarp_platform.audit.chain import link_hash
    from isowarp_platform.audit.models import Event
    from isowarp_platform.patients.models import Instance
    from tests.support.platform import Site
    from tests.support.platform_data import volumes_of, write_scan

    site = Site.create()
    (volume,) = volumes_of(site.upload(*write_scan(folder / "scan")))

    def instance(number):
        content = number.to_bytes(FILE_BYTES)
        path = storage.original_path(site.department.id, hashlib.sha256(content).hexdigest())
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return Instance(series=volume.series, uid=f"2.25.{number}", sha256=path.name, size=FILE_BYTES, header={})

    def chained(event):
        event.kind, event.actor, event.patient, event.subject_id = "viewed", site.reviewer, volume.patient, volume.id
        event.department, event.details = site.department, {}
        ids = (event.actor_id.hex, event.department_id.hex, event.patient_id.hex, event.subject_id.hex)
        for _ in range(events):
            event.sequence, event.time = event.sequence + 1, timezone.now()
            event.hash = link_hash(event, event.hash)
            yield event.sequence, str(event.time.replace(tzinfo=None)), event.subject_type, *ids, event.hash

    columns = "sequence, time, subject_type, actor_id, department_id, patient_id, subject_id, hash, kind, details"
    with transaction.atomic(), connection.cursor() as cursor:
        for start in range(0, files, 1000):
            Instance.objects.bulk_create(map(instance, range(start, min(start + 1000, files))))
        insert = f"INSERT INTO audit_event ({columns}) VALUES ({'%s, ' * 8}'viewed', '{{}}')"  # noqa: S608
        cursor.executemany(insert, chained(Event.objects.latest("sequence")))
    with (volume.viewer_folder / "large").open("wb") as file:
        file.truncate(large_mb * 10**6)
    run("backup", folder / "backup")
    run("restore", folder / "backup", data=folder / "moved", database_url=postgres.create_database())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["busy", "scale"])
    parser.add_argument("dicom", nargs="*", type=Path)
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--large-mb", type=int, default=1000, help="The size of one further file.")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, Postgres() as server:
        for variable in [name for name in os.environ if name.startswith("ISOWARP_")]:
            del os.environ[variable]
        os.environ.update(ISOWARP_DATA=f"{scratch}/data", ISOWARP_WARM_UP="0")
        from isowarp_platform.startup import prepare

        prepare()
        if options.mode == "busy":
            busy(Path(scratch), server, options.dicom)
        else:
            scale(Path(scratch), server, options.events, options.files, options.large_mb)
