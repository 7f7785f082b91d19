"""People browse while two departments upload and their registrations run: `python -m benchmarks.load`.

50 users on PostgreSQL and Redis, then 10 on the embedded default. The servers, the workers and the simulated users all
share this machine's processors. `load_users` says what each user does. It exits non-zero if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.load_users import Browser, Day, Department, connect
from isowarp import phantoms
from isowarp.geometry import Image, Provenance
from isowarp.io.dicom import new_uid, write_series
from isowarp_platform.startup import configure
from tests.support.servers import Postgres, Redis

SCENARIOS = {"postgresql": {"users": 50, "processes": 4, "threads": 3, "seconds": 60, "apart": True}}
SCENARIOS |= {"embedded": {"users": 10, "processes": 1, "threads": 16, "seconds": 30}}
SLICES, SIMULATED_EDGE, EDGE = 32, 128, 512
PATIENT_EVERY_S = 15
"""The two departments take turns."""
WARM_UP_S = 15
"""While the users arrive and the new server opens its connections. Its errors count, but not its times."""
LIMIT_MS = 500


def write_patients(folder: Path, count: int) -> list[list[Path]]:
    """Each has two CTs of the simulated torso, enlarged to the size of a scanner's slices."""
    pair = phantoms.breathing_pair(phantoms.torso_grid((SLICES, SIMULATED_EDGE, SIMULATED_EDGE)))
    grid, times = phantoms.torso_grid((SLICES, EDGE, EDGE)), EDGE // SIMULATED_EDGE
    scans = [Image(one.voxels.repeat(times, 1).repeat(times, 2), grid, "CT") for one in (pair.fixed, pair.moving)]
    studies = [Provenance(f"LOAD-{number}", f"Phantom^Load {number}", new_uid(), "") for number in range(count)]
    return [
        [path for side, scan in enumerate(scans) for path in write_series(scan, folder / f"{number}-{side}", study)]
        for number, study in enumerate(studies)
    ]


def work(departments: list[Department], patients: list[list[Path]], pool: ThreadPoolExecutor) -> list[str]:
    """Bring the patients at a steady rate, and return their registrations' jobs."""

    def bring(number: int) -> str:
        time.sleep(number * PATIENT_EVERY_S)
        return departments[number % 2].bring(patients[number])["job"]["id"]

    return list(pool.map(bring, range(len(patients))))


def erase(day: Day, token: str, patient_id: str, after_s: float) -> None:
    """It rewrites the whole of an embedded database. While an upload is being staged, it is refused."""
    time.sleep(after_s)
    http, url = connect(Authorization=f"Bearer {token}"), f"{day.url}/api/patients/{patient_id}/erasure"
    while (answer := http.post(url, json={"ground": "requested"})).status_code == 400 and "staged" in answer.text:
        time.sleep(1)
    answer.raise_for_status()


def web_cpu_s(pid: int) -> float:
    first = psutil.Process(pid)
    return sum(sum(one.cpu_times()[:2]) for one in (first, *first.children()) if "serve" in one.cmdline())


@contextmanager
def workers(server):
    """As docs/deployment.md advises for a small host: registrations get only the time that pages leave."""
    from tests.support.platform_server import ISOWARP, environment

    commands = [ISOWARP, "worker", "--queue=staging"], ["chrt", "--idle", "0", ISOWARP, "worker", "--queue=routine"]
    with server.log.open("a") as log, ExitStack() as stack:
        for command in commands:
            process = stack.enter_context(
                subprocess.Popen(command, env=environment(server.data), stdout=log, stderr=log)
            )
            stack.callback(process.terminate)
        yield


def run(
    folder: Path,
    patients: list[list[Path]],
    *,
    users: int,
    processes: int,
    threads: int,
    seconds: int,
    apart: bool = False,
) -> Day:
    from tests.support.platform_server import Server, environment

    fill = [sys.executable, "-m", "benchmarks.load_site", str(users)]
    site = json.loads(subprocess.check_output(fill, env=environment(folder / "data")))
    erased, *kept = site["patients"]
    options = (f"--processes={processes}", f"--threads={threads}", *["--no-workers"] * apart)
    with (
        Server(folder / "data", folder / "log", site["tokens"], options) as server,
        workers(server) if apart else nullcontext(),
    ):
        day = Day(server.url, kept, reviews=[])
        departments = [Department(day, token) for token in site["tokens"].values()]
        first = departments[0].bring(patients[0])
        departments[0].wait_for(first["job"])
        day.reviews.append(f"/registrations/{first['id']}/")
        with ThreadPoolExecutor(users + 4 + len(patients)) as pool:
            tasks = [pool.submit(Browser(day, key, seed).run) for seed, key in enumerate(site["sessions"])]
            tasks += [pool.submit(Browser(day, key, 0, {"worklist": 1}).run) for key in site["uploaders"]]
            time.sleep(WARM_UP_S)
            day.samples.clear()
            psutil.cpu_percent()
            before_s = web_cpu_s(server.process.pid)
            tasks.append(pool.submit(erase, day, site["tokens"]["admin"], erased, seconds / 3))
            jobs = pool.submit(work, departments, patients[1 : 1 + -(-seconds // PATIENT_EVERY_S)], pool)
            time.sleep(seconds)
            day.over.set()
            busy = psutil.cpu_percent()
        each_ms = 1000 * (web_cpu_s(server.process.pid) - before_s) / len(day.samples)
        day.errors += [repr(task.exception()) for task in (*tasks, jobs) if task.exception()]
        asked = [] if jobs.exception() else jobs.result()
        states = [departments[number % 2].api("GET", f"/jobs/{job}")["state"] for number, job in enumerate(asked)]
        day.errors += [f"A registration has {state}." for state in states if state in ("failed", "cancelled")]
        day.errors += [line for line in server.log.read_text().splitlines() if "ERROR" in line or "locked" in line]
    print(f"{users} users for {seconds} s, {processes} web process(es); the processors were {busy:.0f}% busy.")
    print(f"The web processes used {each_ms:.0f} ms of CPU for each request.")
    print(f"{len(asked)} patients uploaded and one erased. Their registrations at the end: {', '.join(states)}.")
    return day


def report(day: Day, *, in_detail: bool) -> bool:
    times_ms = defaultdict(list)
    for sample in day.samples:
        for key in [(sample.group, ""), *([(sample.group, sample.name)] if in_detail else [])]:
            times_ms[key].append(1000 * sample.wall_s)
    print(f"{'':24}{'Requests':>9}{'Median':>9}{'95%':>9}{'Longest':>9}")
    for (group, name), times in sorted(times_ms.items()):
        figures = "".join(f"{value:6.0f} ms" for value in np.percentile(times, [50, 95, 100]))
        print(f"{f'  {name}' if name else group:24}{len(times):9}{figures}")
    print(f"Errors: {len(day.errors)}", *sorted(set(day.errors))[:10], "", sep="\n", flush=True)
    return not day.errors and np.percentile(times_ms["Pages", ""], 95) <= LIMIT_MS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SCENARIOS)
    for option in ("users", "processes", "threads", "seconds"):
        parser.add_argument(f"--{option}", type=int, default=argparse.SUPPRESS)
    parser.add_argument("--detail", action="store_true", help="Give each kind of page its own line.")
    options = vars(parser.parse_args())
    only, in_detail, met = options.pop("only"), options.pop("detail"), []
    chosen = {name: usual | options for name, usual in SCENARIOS.items() if only in (None, name)}
    with TemporaryDirectory() as scratch:
        for name in [name for name in os.environ if name.startswith("ISOWARP_")]:
            del os.environ[name]
        os.environ.update(ISOWARP_DATA=scratch, ISOWARP_WARM_UP="0")
        configure()
        longest_s = max(scenario["seconds"] for scenario in chosen.values())
        patients = write_patients(Path(scratch, "scans"), 1 + -(-longest_s // PATIENT_EVERY_S))
        for name, scenario in chosen.items():
            print(f"== {name}", flush=True)
            with ExitStack() as stack:
                if name == "postgresql":
                    postgres, redis = stack.enter_context(Postgres(durable=True)), stack.enter_context(Redis())
                    urls = {"ISOWARP_DATABASE_URL": postgres.create_database(), "ISOWARP_BROKER_URL": redis.url}
                    stack.enter_context(patch.dict(os.environ, urls))
                met.append(report(run(Path(scratch, name), patients, **scenario), in_detail=in_detail))
    sys.exit(0 if all(met) else f"There were errors, or pages took over {LIMIT_MS} ms at the 95th percentile.")


if __name__ == "__main__":
    main()
