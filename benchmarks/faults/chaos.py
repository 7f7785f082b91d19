"""Real jobs, while workers are killed and the broker and the database restart: `python -m benchmarks.faults.chaos`."""

import argparse
import json
import random
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle
from unittest.mock import patch

import psutil
from django.db import connection

from benchmarks.faults.installation import BROKERS, create_site, installed, report, small_pair, until

SLICES = 3
REFUSED_START = "Error: The database"
ENDS = ("job_succeeded", "job_failed", "job_cancelled")


class Chaos:
    """Each method that `faults` names does one piece of harm, while jobs are running."""

    def __init__(self, installation, workers, containers):
        from isowarp_platform.jobs.models import Job

        self.installation, self.jobs, self.random = installation, Job.objects, random.Random(0)  # noqa: S311
        self.done = Counter()
        self.workers, self.revived = {}, 0
        for queue, contained in workers + [("uploads", True)] * containers:
            self._start(queue, contained)

    def faults(self):
        if not self.installation.postgres:
            return [self.kill_a_worker, self.flush_the_broker, self.kill_a_worker, self.send_every_message_again]
        database = [self.crash_the_database, self.restart_the_database]
        broker = [self.restart_the_broker, self.flush_the_broker, self.send_every_message_again]
        return [self.kill_a_worker, database[0], *broker, self.kill_a_worker, database[1]]

    def kill_a_worker(self, queue="uploads"):
        """One with a job in hand. Never twice for one job, since three deaths are meant to fail it."""
        unfinished = self.jobs.filter(queue=queue, finished_at=None, losses=0)
        while unfinished.exists():
            self.revive()
            for process, (served, contained) in self.random.sample(list(self.workers.items()), len(self.workers)):
                if served == queue and self._freeze_in_mid_job(process, contained, unfinished):
                    self.installation.stop(process)
                    self._start(*self.workers.pop(process))
                    return True
            time.sleep(0.02)
        return False

    def _freeze_in_mid_job(self, process, contained, jobs):
        """Frozen before the look at its job, a worker cannot finish that between the look and its death."""
        own = psutil.Process(process.pid)
        if contained and not (own := next(iter(own.children()), None)):
            return False
        own.suspend()
        if not (
            busy := jobs.filter(state="running", worker_pid=1 if contained else own.pid, progress__lt=0.8).exists()
        ):
            own.resume()
        return busy

    def crash_the_database(self):
        self._interrupt(self.installation.postgres, crash=True)

    def restart_the_database(self):
        self._interrupt(self.installation.postgres, crash=False)

    def restart_the_broker(self):
        self._interrupt(self.installation.broker, crash=True)

    def flush_the_broker(self):
        from isowarp_platform.jobs.broker import celery_app

        (self.installation.broker.flush if self.installation.broker else celery_app().control.purge)()

    def send_every_message_again(self):
        from isowarp_platform.jobs.broker import send

        for job in self.jobs.order_by("-created_at")[:32]:
            send(job)

    def do(self, fault):
        self.until(
            lambda: self.jobs.filter(state="running", queue="uploads").exists() or not self._waiting(), every_s=0.02
        )
        if fault() is not False:
            self.done[fault.__name__.replace("_", " ")] += 1

    def until(self, condition, **options):
        until(lambda: self.revive() or condition(), **options)

    def revive(self):
        """As a service manager would. A worker that starts while the database is down says so and exits."""
        for process in [process for process in self.workers if process.poll() is not None]:
            self._start(*self.workers.pop(process))
            self.revived += 1

    def _waiting(self):
        return self.jobs.filter(state="queued", queue="uploads").exists()

    def _interrupt(self, server, *, crash):
        server.stop(crash=crash)
        time.sleep(self.random.uniform(0.2, 1.5))
        server.start()
        connection.close()

    def _start(self, queue, contained):
        self.workers[self.installation.worker(queue, contained=contained)] = (queue, contained)


def opened_uploads(site, folder, count):
    """Each has a patient of its own, in one of two departments, and waits only to be finished."""
    from isowarp_platform.patients import services
    from tests.support.platform_data import noise_image, write_scan

    for number in range(count):
        user, department = [(site.uploader, site.department), (site.outsider, site.other_department)][number % 2]
        upload = services.open_upload(user=user, department=department)
        for path in write_scan(folder, noise_image(SLICES), patient_id=f"PH-4711-{number}"):
            with path.open("rb") as content:
                services.add_file(user=user, upload=upload, name=path.name, content=content)
        yield user, upload


def run(installation, options):
    from isowarp_platform.jobs import broker
    from isowarp_platform.patients.services import finish_upload
    from isowarp_platform.registrations.services import request_registration

    site = create_site()
    pair = small_pair(site, installation.folder / "pair") if options.registrations else []
    uploads = list(opened_uploads(site, installation.folder / "scans", options.uploads))
    workers = [("uploads", False)] * options.workers + [("routine", False)] * bool(pair)
    chaos, send = Chaos(installation, workers, options.containers), broker.send
    batches = [uploads[start : start + options.batch] for start in range(0, len(uploads), options.batch)]
    with patch.object(broker, "send", lambda job: [send(job), send(job)]):
        for _ in range(options.registrations):
            request_registration(user=site.uploader, fixed=pair[0], moving=pair[1], method={"name": "rigid"})
        if pair:
            chaos.until(lambda: chaos.jobs.filter(queue="routine", progress__gt=0.04).exists())
            chaos.done["kill a worker"] += chaos.kill_a_worker("routine")
            chaos.until(lambda: chaos.jobs.filter(queue="routine", state="succeeded").exists())
        for batch, fault in zip(batches, cycle(chaos.faults())):
            chaos.until(lambda: chaos.jobs.filter(state="queued", queue="uploads").count() < options.batch)
            for user, upload in batch:
                finish_upload(user=user, upload=upload)
            chaos.do(fault)
    chaos.until(lambda: not chaos.jobs.filter(finished_at=None).exists(), every_s=0.25)
    with suppress(TimeoutError):
        until(lambda: not any(installation.data.glob("scratch/*")), timeout_s=15)
    print("Faults:", ", ".join(f"{name} ({count})" for name, count in chaos.done.items()), "; every message sent twice")
    planned = {fault.__name__.replace("_", " ") for fault in chaos.faults()[: len(batches)]}
    return [
        *check_jobs(chaos.jobs, options.uploads + options.registrations + bool(pair)),
        *check_stored(installation, options, pair),
        (all(chaos.done[name] for name in planned), "each kind of fault was done"),
        (chaos.revived <= installation.log.read_text().count(REFUSED_START), "no running worker died by itself"),
    ]


def check_jobs(jobs, count):
    from isowarp_platform.audit.models import Event

    states, again = Counter(jobs.values_list("state", flat=True)), jobs.filter(attempt__gt=1)
    ends = Counter(Event.objects.filter(kind__in=ENDS).values_list("subject_id", flat=True))
    lost, broken_off = again.filter(losses__gt=0).count(), again.filter(setbacks__gt=0).count()
    print(f"Started again: {lost} jobs that lost their worker, and {broken_off} that the database broke off")
    yield lost > 0, "workers were killed in mid-job"
    failures = set(jobs.filter(state="failed").values_list("message", flat=True))
    yield states == {"succeeded": count}, f"{states['succeeded']} of {count} jobs succeeded {failures or ''}"
    yield ends == dict.fromkeys(jobs.values_list("id", flat=True), 1), "the audit trail has one end for each job"


def check_stored(installation, options, pair):
    from isowarp_platform.patients.models import Instance, Volume
    from isowarp_platform.results.models import Result

    volumes, results = Volume.objects.all(), Result.objects.all()
    files = options.uploads * SLICES + sum(len(volume.files) for volume in pair)
    yield Instance.objects.count() == files, f"{Instance.objects.count()} of {files} files are archived, each once"
    viewable = sum(volume.state == "ready" and any(volume.viewer_folder.glob("*")) for volume in volumes)
    yield viewable == len(volumes) == options.uploads + len(pair), f"{viewable} of {len(volumes)} volumes can be viewed"
    yield len(results) == options.registrations, f"{len(results)} results for {options.registrations} registrations"
    yield not any(installation.data.glob("scratch/*")), "no scratch folder is left"
    log = installation.log.read_text()
    lines = [json.loads(line) for line in log.splitlines() if not line.startswith(("Waiting for jobs", REFUSED_START))]
    yield "PH-4711" not in log and "Phantom" not in log, f"the {len(lines)} lines of the log are JSON, and name nobody"
    passed, said = installation.verify()
    yield passed, f"isowarp verify: {said}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", choices=BROKERS, default="redis")
    parser.add_argument("--uploads", type=int, default=200)
    parser.add_argument("--registrations", type=int, default=16)
    parser.add_argument("--batch", type=int, default=8, help="Uploads that are finished before each fault.")
    parser.add_argument("--workers", type=int, default=2, help="For uploads.")
    parser.add_argument("--containers", type=int, default=1, help="Further workers, which only a lease can recover.")
    options = parser.parse_args()
    with installed(options.broker) as installation:
        report(run(installation, options))


if __name__ == "__main__":
    main()
