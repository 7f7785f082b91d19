"""A throw-away installation with real worker processes, which this process uses through the platform's services."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.faults.rabbitmq import RabbitMq
from isowarp_cli.platform_options import ISOWARP
from isowarp_platform.startup import prepare
from tests.support.servers import Postgres, Redis

BROKERS = {"redis": Redis, "rabbitmq": RabbitMq, "embedded": None}
"""The embedded broker goes with SQLite, and the others with PostgreSQL."""
CONTAINER = ("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child")
"""The worker has this host's name and the process number 1, and sees no other process."""


@dataclass
class Installation:
    folder: Path
    data: Path
    postgres: Postgres | None
    broker: Redis | RabbitMq | None
    processes: list[subprocess.Popen] = field(default_factory=list)

    @property
    def log(self):
        return self.folder / "log"

    def start(self, *command):
        with self.log.open("a") as log:
            self.processes.append(subprocess.Popen(command, stdout=log, stderr=log, cwd=Path(__file__).parents[2]))
        return self.processes[-1]

    def worker(self, queue, *, stand_in=None, contained=False):
        program = (sys.executable, "-m", "tests.support.stand_ins", stand_in) if stand_in else (*ISOWARP, "worker")
        return self.start(*(CONTAINER if contained else ()), *program, "--queue", queue)

    def stop(self, *processes):
        for process in processes:
            process.kill()
            process.wait()

    def verify(self):
        run = subprocess.run([*ISOWARP, "verify"], capture_output=True, text=True)
        return run.returncode == 0, (run.stdout + run.stderr).splitlines()[0]


@contextmanager
def installed(broker_name, *, data=None):
    """Once in a process, since it sets Django up. Import the platform's models inside it."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="isowarp-faults-")))
        postgres = broker = None
        for name in ("DATABASE_URL", "DATABASE_URL_FILE", "BROKER_URL", "BROKER_URL_FILE", "HTTPS"):
            os.environ.pop(f"ISOWARP_{name}", None)
        if kind := BROKERS[broker_name]:
            postgres, broker = stack.enter_context(Postgres()), stack.enter_context(kind())
            os.environ.update(ISOWARP_DATABASE_URL=postgres.create_database(), ISOWARP_BROKER_URL=broker.url)
        installation = Installation(folder, data or folder / "data", postgres, broker)
        os.environ.update(ISOWARP_DATA=str(installation.data), ISOWARP_WARM_UP="0", ISOWARP_LOG_FORMAT="json")
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder / "compiled"))
        os.environ["ISOWARP_LOG_LEVEL"] = "error"
        prepare()
        os.environ["ISOWARP_LOG_LEVEL"] = "info"
        stack.callback(lambda: installation.stop(*installation.processes))
        try:
            yield installation
        except BaseException:
            lines = installation.log.read_text().splitlines() if installation.log.exists() else []
            print(
                *[line for line in lines if '"INFO"' not in line and "Ctrl+C" not in line][-20:],
                sep="\n",
                file=sys.stderr,
            )
            raise


def create_site():
    from django.conf import settings

    from tests.support.platform import Site

    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # nobody signs in
    return Site.create()


def empty_job(site):
    """For a stand-in to run, in the queue `uploads`."""
    from tests.support import jobs

    return jobs.empty_job(site.department, "histograms")


def small_pair(site, folder):
    """Two staged volumes of a simulated torso, as small as a rigid registration takes."""
    from isowarp import phantoms
    from tests.support.platform_data import volumes_of, write_scan

    pair = phantoms.make_pair(None, phantoms.SetupError(), phantoms.torso_grid((24, 32, 32)))
    return volumes_of(site.upload(*write_scan(folder, pair.fixed), *write_scan(folder, pair.moving)))


def until(condition, *, every_s=0.1, timeout_s=600):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(every_s)
    return value


def ended(job):
    until(lambda: job.refresh_from_db() or not job.is_active)
    return job


def report(checks):
    """Print each check, and exit non-zero if one failed."""
    all_passed = True
    for passed, text in checks:
        print(f"{'ok    ' if passed else 'FAILED'} {text}", flush=True)
        all_passed &= bool(passed)
    if not all_passed:
        sys.exit(1)
