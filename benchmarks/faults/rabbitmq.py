"""A private RabbitMQ from Debian's package, on free loopback ports."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import kombu
from kombu.exceptions import OperationalError

from tests.support.servers import free_port

SERVER = "/usr/lib/rabbitmq/bin/rabbitmq-server"


class RabbitMq:
    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="isowarp-rabbitmq-"))
        port, self._names_port = free_port(), free_port()
        self.url = f"amqp://guest:guest@127.0.0.1:{port}//"
        settings = [f"listeners.tcp.1 = 127.0.0.1:{port}", "distribution.listener.interface = 127.0.0.1"]
        (self.folder / "rabbitmq.conf").write_text("\n".join(settings) + "\n")
        self._names = subprocess.Popen(["epmd", "-address", "127.0.0.1", "-port", str(self._names_port)])  # noqa: S607
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self._names.kill()
        self._names.wait()
        shutil.rmtree(self.folder)

    def start(self):
        places = {"MNESIA_BASE": "data", "LOG_BASE": "logs", "CONFIG_FILE": "rabbitmq.conf"}
        places |= {"ENABLED_PLUGINS_FILE": "plugins", "CONF_ENV_FILE": "none", "ADVANCED_CONFIG_FILE": "none.config"}
        variables = {f"RABBITMQ_{name}": str(self.folder / place) for name, place in places.items()} | {
            "HOME": str(self.folder),
            "ERL_EPMD_PORT": str(self._names_port),
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_NODENAME": "isowarp@localhost",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false",
            "RUNNING_UNDER_SYSTEMD": "true",  # so that the script becomes the server
        }
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [SERVER], env=os.environ | variables, cwd=self.folder, stdout=log, stderr=log
            )
        while True:
            with suppress(OSError, OperationalError), kombu.Connection(self.url) as connection:
                connection.ensure_connection(max_retries=0)
                return
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(0.3)
                raise RuntimeError((self.folder / "log").read_text())

    def stop(self, *, crash=True):
        self.process.kill()
        self.process.wait()

    def flush(self):
        """It comes back without its queues, exchanges and messages."""
        self.stop()
        shutil.rmtree(self.folder / "data")
        self.start()
