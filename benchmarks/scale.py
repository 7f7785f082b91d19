"""Time every list with 10,000 simulated patients and 1,000,000 audit events: `python -m benchmarks.scale FOLDER`.

The first run fills FOLDER, which takes about a minute and 1.2 GB; later runs reuse it. Times are those of the whole
request in the server's process, without a browser. `--erase` times the erasure of one patient instead.
"""

import argparse
import os
import statistics
import time
from pathlib import Path

PATIENTS, EVENTS, LIMIT_MS, REPEATS = 10_000, 1_000_000, 300, 3


def open_site(folder: Path):
    os.environ["ISOWARP_DATA"] = str(folder)
    from isowarp_platform.startup import prepare

    prepare()
    from django.db import connection, transaction

    from isowarp_platform.accounts.models import Department, User
    from tests.support.crowd import Crowd
    from tests.support.platform import Site

    if not User.objects.exists():
        connection.cursor().execute("PRAGMA cache_size = -500000")
        with transaction.atomic():
            crowd = Crowd(Site.create())
            crowd.add_patients(PATIENTS)
            crowd.add_events(EVENTS)
        connection.close()
    users = {name: User.objects.get(username=name) for name in ("uploader", "reviewer", "auditor", "admin", "outsider")}
    return Site(*Department.objects.order_by("created_at"), **users)


def time_lists(site, matching: str) -> None:
    from django.db import connection
    from django.test import Client

    from tests.support.lists import ask, requests_for_lists

    client, slowest_ms, queries = Client(headers={"Host": "localhost"}), 0.0, []
    client.force_login(site.admin)

    def count(execute, *arguments):
        queries.append(arguments[0])
        return execute(*arguments)

    print(f"{'Wall ms':>8} {'CPU ms':>7} {'Queries':>8}  Request")
    for path, data in requests_for_lists(site):
        if matching not in path:
            continue
        ask(client, path, data)
        times = []
        for _ in range(REPEATS):
            queries.clear()
            wall, cpu = time.perf_counter(), time.process_time()
            with connection.execute_wrapper(count):
                ask(client, path, data)
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
        wall_ms, cpu_ms = (1000 * statistics.median(column) for column in zip(*times, strict=True))
        slowest_ms = max(slowest_ms, wall_ms)
        filters = " ".join(f"{name}={str(value)[:10]}" for name, value in (data or {}).items())
        print(f"{wall_ms:8.0f} {cpu_ms:7.0f} {len(queries):8}  {path[:30]} {filters}", flush=True)
    print(f"Slowest: {slowest_ms:.0f} ms, against a limit of {LIMIT_MS} ms.")


def time_erasure(site) -> None:
    from isowarp_platform import storage
    from isowarp_platform.accounts.erasing import erase_patient

    wall, cpu = time.perf_counter(), time.process_time()
    erase_patient(user=site.admin, patient=site.department.patients.latest("created_at"), ground="requested")
    size_gb = storage.folder("isowarp.sqlite3").stat().st_size / 1e9
    print(f"Erasure: {time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU), {size_gb:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="Time only the paths that contain this.")
    parser.add_argument("--erase", action="store_true")
    options = parser.parse_args()
    filled = open_site(options.folder)
    time_erasure(filled) if options.erase else time_lists(filled, options.only)
