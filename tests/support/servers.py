"""A private PostgreSQL and Redis on free loopback ports, for tests and benchmarks. It imports no Django.

with Postgres() as postgres, Redis() as redis:
    variables = {"ISOWARP_DATABASE_URL": postgres.create_database(), "ISOWARP_BROKER_URL": redis.url}
    postgres.restart()
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import redis

START_S = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def postgres_program(name):
    """Debian keeps the server's programs off the PATH, in one folder for each version. None if it is missing."""
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    return str(installed[-1]) if installed else shutil.which(name)


class _Server:
    """Runs inside `with`, and keeps its port and its files across `stop` and `start`."""

    def __enter__(self):
        # Not under pytest's folder, which another account cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix=f"isowarp-{type(self).__name__.lower()}-"))
        self.log = self.folder / "log"
        self.port, self.password, self.process = free_port(), secrets.token_hex(12), None
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command(), stdout=log, stderr=log, cwd=self.folder, **self._account)
        deadline = time.monotonic() + START_S
        while not self._answers():
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.02)

    def stop(self, *, crash=False):
        """Cut every connection. With `crash`, the server gets no chance to put its files in order."""
        if self.process:
            self.process.send_signal(self._crash_signal if crash else signal.SIGINT)
            self.process.wait()
            self.process = None

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()


class Postgres(_Server):
    """It sorts text as an English server would, unlike SQLite. Only with `durable` does it wait for the disk."""

    _crash_signal = signal.SIGQUIT

    def __init__(self, *, durable=False):
        self.durable = durable
        self._account = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}  # it refuses to run as root

    @property
    def url(self):
        return self.database_url("postgres")

    def database_url(self, name):
        return f"postgres://isowarp:{self.password}@127.0.0.1:{self.port}/{name}"

    def create_database(self, *, template="template1"):
        """The URL of a new database, which is empty or a copy of the one named."""
        name = f"isowarp_{secrets.token_hex(6)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f'CREATE DATABASE {name} TEMPLATE "{template}"')
        return self.database_url(name)

    def _create(self):
        password_file = self.folder / "password"
        password_file.write_text(self.password)
        if self._account:
            for path in (self.folder, password_file):
                shutil.chown(path, self._account["user"])
        command = [postgres_program("initdb"), "--pgdata=data", "--username=isowarp", "--pwfile=password", "--no-sync"]
        command += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8"]
        command += ["--locale-provider=icu", "--icu-locale=en"]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._account)

    def _command(self):
        options = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        options |= {} if self.durable else {"fsync": "off", "full_page_writes": "off"}
        return [postgres_program("postgres"), "-D", "data", *(f"--{name}={value}" for name, value in options.items())]

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False


class Redis(_Server):
    """It keeps nothing on disk, so a restart loses every message."""

    _crash_signal = signal.SIGKILL
    _account = {}

    @property
    def url(self):
        return self.database_url(0)

    def database_url(self, number):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/{number}"

    def flush(self):
        with redis.Redis.from_url(self.url) as client:
            client.flushall()

    def _create(self):
        lines = ["bind 127.0.0.1", f"port {self.port}", f"requirepass {self.password}", 'save ""', "databases 1024"]
        (self.folder / "redis.conf").write_text("\n".join(lines))

    def _command(self):
        return ["redis-server", "redis.conf"]

    def _answers(self):
        with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
            return client.ping()
        return False
