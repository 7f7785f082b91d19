"""Small disks of its own, filled while Isowarp runs: `python -m benchmarks.faults.full_disk`, as root on Linux.

They are mounted in a private namespace, and vanish with the script.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psycopg
import requests
from django.db import connection

from benchmarks.faults.installation import create_site, empty_job, ended, installed, report, small_pair, until
from isowarp.geometry import Grid, Image
from isowarp_cli.platform_options import ISOWARP
from isowarp_platform.faults import DISK_FULL

MIB = 1024**2


@contextmanager
def small_disk(size_mib):
    with tempfile.TemporaryDirectory(prefix="isowarp-disk-") as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mib}m", "tmpfs", folder], check=True)  # noqa: S607
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)  # noqa: S607


@contextmanager
def filled(folder, *, but_mib=0):
    ballast = folder / "ballast"
    with suppress(OSError), ballast.open("ab", buffering=0) as file:
        while shutil.disk_usage(folder).free > but_mib * MIB:
            file.write(bytes(4096))
    try:
        yield
    finally:
        ballast.unlink()


class Web:
    """The real server, and an uploader's token."""

    def __init__(self, installation, site):
        from isowarp_platform.accounts.services import create_token

        self.site, self.token = site, create_token(user=site.uploader, name="benchmark")[1]
        installation.start(*ISOWARP, "serve", "--port", "0", "--no-workers")
        self.url = until(lambda: re.search(r"http://127\.0\.0\.1:\d+", installation.log.read_text()))[0]

    def post(self, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        try:
            answer = requests.post(f"{self.url}/api{path}", headers=headers, timeout=120, **options)
        except requests.ConnectionError:
            return None, "no answer"
        return answer.status_code, answer.json().get("detail") or answer.json().get("id")

    def open_upload(self):
        return self.post("/uploads", json={"department_id": str(self.site.department.id)})

    def send(self, upload_id, size_bytes):
        return self.post(f"/uploads/{upload_id}/files", files={"file": os.urandom(size_bytes)})


def refused(answer, case):
    return answer == (507, DISK_FULL), f"{case}: {answer[0]} {answer[1]}"


def failed_once(job, case):
    ended(job)
    return (job.state, job.attempt, job.message) == ("failed", 1, DISK_FULL), f"{case}: {job.state}. {job.message}"


def retried(site, job, case):
    from isowarp_platform.jobs.services import retry_job

    retry_job(user=site.uploader, job=job)
    return ended(job).state == "succeeded", f"{case}, retried with room: {job.state}"


def database_fills(web, disk):
    """A database first uses the room that it has in its own files."""
    with filled(disk):
        answer = next((answer for _ in range(2000) if (answer := web.open_upload())[0] != 201), (201, ""))
    yield refused(answer, "A request that the database has no room for")
    yield web.open_upload()[0] == 201, "the same request succeeds with room"


def files_fill(installation, site, web):
    from isowarp_platform.registrations.services import request_registration
    from tests.support.platform_data import write_scan

    upload_id = web.open_upload()[1]
    for but_mib, size_bytes in ((8, 100_000), (0, 100_000), (8, 20 * MIB)):
        with filled(installation.data, but_mib=but_mib):
            yield refused(web.send(upload_id, size_bytes), f"An upload of {size_bytes:,} bytes with {but_mib} MiB free")
    yield web.send(upload_id, 100_000)[0] == 201, "the upload goes on with room"

    fixed, moving = small_pair(site, installation.folder / "pair")
    staging = site.upload(*write_scan(installation.folder / "scan"), stage=False).job
    with zipfile.ZipFile(packed := installation.folder / "scan.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in write_scan(
            installation.folder / "zipped", Image(np.zeros((48, 512, 512)), Grid((48, 512, 512)), "CT")
        ):
            archive.write(path, path.name)
    registration = request_registration(user=site.uploader, fixed=fixed, moving=moving, method={"name": "rigid"}).job
    with filled(installation.data, but_mib=0.25):
        workers = [installation.worker("uploads"), installation.worker("routine")]
        yield failed_once(staging, "A staging")
        yield failed_once(registration, "A registration")
    yield not any(installation.data.glob("results/*")), "no part of its result is left"
    yield retried(site, staging, "the staging")
    yield retried(site, registration, "the registration")
    with filled(installation.data, but_mib=17):
        upload = site.upload(packed, stage=False)
        yield failed_once(upload.job, "A zip that unpacks to more than there is room for")
    yield retried(site, upload.job, "the zip")
    yield upload.files.filter(outcome="taken").count() == 48, "none of its files was set aside"
    installation.stop(*workers)


def failure_cannot_be_recorded(installation, site):
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or the journal would have room to spare
    job, worker = empty_job(site), installation.worker("uploads", stand_in="fill_the_disk")
    until(lambda: f"Job {job.id} is waiting for the database" in installation.log.read_text())
    time.sleep(6)
    (installation.data / "ballast").unlink()
    yield failed_once(job, "A job whose failure found no room in the database for 6 s")
    installation.stop(worker)


def broker_fills(installation, site, disk):
    worker = installation.worker("uploads", stand_in="nothing")
    ended(empty_job(site))
    with filled(disk):
        job = ended(empty_job(site))
    yield (
        (job.state, job.attempt) == ("succeeded", 1),
        f"A job whose message the broker's file had no room for: {job.state}",
    )
    installation.stop(worker)


def embedded():
    with small_disk(96) as disk, small_disk(1) as broker_disk:
        (disk / "broker.sqlite3").symlink_to(broker_disk / "broker.sqlite3")
        with installed("embedded", data=disk) as installation:
            web = Web(installation, site := create_site())
            yield from database_fills(web, disk)
            yield from files_fill(installation, site, web)
            yield from failure_cannot_be_recorded(installation, site)
            yield from broker_fills(installation, site, broker_disk)
            passed, said = installation.verify()
            yield passed, f"isowarp verify: {said}"


def postgresql():
    """Its tables are on the small disk. When its write-ahead log has no room it stops, which is an outage."""
    with small_disk(32) as disk, installed("redis") as installation:
        (space := disk / "tables").mkdir()
        shutil.chown(space, "nobody")
        name = connection.settings_dict["NAME"]
        connection.close()
        with psycopg.connect(installation.postgres.url, autocommit=True) as other:
            other.execute(f"CREATE TABLESPACE small LOCATION '{space}'")
            other.execute(f"ALTER DATABASE {name} SET TABLESPACE small")
        web = Web(installation, site := create_site())
        yield from database_fills(web, disk)
        jobs = [empty_job(site) for _ in range(100)]
        refusals = installation.log.read_text().count("53100")  # PostgreSQL's code for a full disk
        with filled(disk):
            installation.worker("uploads", stand_in="nothing")
            until(lambda: installation.log.read_text().count("53100") > refusals)
            time.sleep(3)
        ends = Counter((ended(job).state, job.message, job.attempt) for job in jobs)
        allowed = {("succeeded", "", 1), ("failed", DISK_FULL, 1)}
        yield ends.keys() <= allowed, f"100 jobs while the tables' disk filled, each run once: {dict(ends)}"
        passed, said = installation.verify()
        yield passed, f"isowarp verify: {said}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["embedded", "postgresql"], default="embedded")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.unshared:
        again = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--unshared"]
        sys.exit(subprocess.call(["unshare", "--mount", *again]))  # noqa: S607
    report(embedded() if options.database == "embedded" else postgresql())


if __name__ == "__main__":
    main()
