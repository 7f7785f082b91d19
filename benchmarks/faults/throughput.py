"""How soon a job starts, and what eight workers gain over one: `python -m benchmarks.faults.throughput`."""

import argparse
import statistics
import time

from benchmarks.faults.installation import BROKERS, create_site, empty_job, ended, installed, report, until

JOBS_EACH = 8
STARTS = 20


def workers_ready(installation, count, stand_in):
    from isowarp_platform.jobs.models import Worker

    installation.stop(*installation.processes)
    Worker.objects.all().delete()
    for _ in range(count):
        installation.worker("uploads", stand_in=stand_in)
    until(lambda: Worker.objects.count() == count)
    time.sleep(2)  # for them to reach the broker


def delays_s(site):
    """From the call that submits a job to its start, and to its end."""
    from django.utils import timezone

    for number in range(STARTS):
        time.sleep(0.1 + number % 5 * 0.03)
        submitted = timezone.now()
        job = ended(empty_job(site))
        yield (job.started_at - submitted).total_seconds(), (job.finished_at - submitted).total_seconds()


def jobs_a_second(site, count):
    """From the first submission to the last end."""
    from django.utils import timezone

    submitted = timezone.now()
    jobs = [empty_job(site) for _ in range(count)]
    return count / (max(ended(job).finished_at for job in jobs) - submitted).total_seconds()


def hears_again(installation, site):
    """Looking for jobs every second would hide a worker that no longer hears the broker."""
    from isowarp_platform.jobs.broker import send

    workers_ready(installation, 1, "nothing_unless_woken")
    ended(empty_job(site))
    installation.broker.stop(crash=True)
    job = empty_job(site)
    installation.broker.start()
    until(lambda: send(job) or job.refresh_from_db() or not job.is_active, every_s=0.5)
    return job.state == "succeeded", "a worker hears the broker again after its restart"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", choices=BROKERS, default="redis")
    options = parser.parse_args()
    with installed(options.broker) as installation:
        site = create_site()
        workers_ready(installation, 1, "nothing")
        ended(empty_job(site))
        starts, ends = zip(*delays_s(site), strict=True)
        for name, delays in (("start", starts), ("end, if it does nothing", ends)):
            median_ms, most_ms = 1000 * statistics.median(delays), 1000 * max(delays)
            print(f"From submission to a job's {name}: median {median_ms:.0f} ms, at most {most_ms:.0f} ms", flush=True)
        rates = {}
        for count in (1, 8):
            workers_ready(installation, count, "wait")
            rates[count] = jobs_a_second(site, count * JOBS_EACH)
            print(f"Jobs that wait 1 s, with {count} of the workers: {rates[count]:.2f} a second", flush=True)
        gain = rates[8] / rates[1]
        checks = [(max(ends) < 1, "every job ended within 1 s"), (gain >= 7, f"8 workers do {gain:.2f} times as much")]
        report([*checks, hears_again(installation, site)] if installation.broker else checks)


if __name__ == "__main__":
    main()
