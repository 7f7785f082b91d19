"""The real `isowarp` command on a data folder of its own, for browser and end-to-end tests."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import requests

from isowarp.home import data_folder
from tests.support import backend
from tests.support.platform import PASSWORD

ROOT = Path(__file__).parents[2]
ISOWARP = str(Path(sys.executable).with_name("isowarp"))
CREATE_SITE = """
import json
from isowarp_platform.startup import prepare
prepare()
from isowarp_platform.accounts.models import User
from isowarp_platform.accounts.services import create_token
from isowarp.home import data_folder
from tests.support.platform import Site
Site.create()
print(json.dumps({user.username: create_token(user=user, name="tests")[1] for user in User.objects.all()}))
"""


def environment(data):
    variables = os.environ | backend.variables(data) | {"ISOWARP_DATA": str(data), "PYTHONUNBUFFERED": "1"}
    # Programs that one test has compiled serve the others.
    variables.setdefault("JAX_COMPILATION_CACHE_DIR", str(data_folder() / "compiled"))
    variables.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # Without bytecode, every process would spend seconds compiling its imports.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    return variables


@cache
def fresh_site():
    """A migrated data folder to copy, and its users' tokens."""
    data = data_folder() / "fresh-site"
    backend.attach(data)
    return data, json.loads(
        subprocess.check_output([sys.executable, "-c", CREATE_SITE], env=environment(data), cwd=ROOT)
    )


def wait_for(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.05)
    return value


@dataclass
class Server:
    """Serves at `url` inside `with`. The users uploader, reviewer, auditor, admin and outsider share `password`."""

    data: Path
    log: Path
    tokens: dict[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    password: str = PASSWORD
    url: str = ""

    @classmethod
    def create(cls, folder, *options):
        data, tokens = fresh_site()
        backend.attach(folder / "data", copy_of=data)
        return cls(shutil.copytree(data, folder / "data"), folder / "serve.log", dict(tokens), options)

    def __enter__(self):
        with self.log.open("w") as log:
            command = [ISOWARP, "serve", "--port", "0", *self.options]
            self.process = subprocess.Popen(command, env=environment(self.data), stdout=log, stderr=log)

        def address():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"http://127\.0\.0\.1:\d+", self.log.read_text())

        self.url = wait_for(address)[0]
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(timeout=30)

    def api(self, username, method, path, **options):
        """The JSON answer to a request that must succeed."""
        headers = {"Authorization": f"Bearer {self.tokens[username]}"}
        response = requests.request(method, f"{self.url}/api{path}", headers=headers, timeout=60, **options)
        assert response.ok, response.text
        return response.json()

    def wait_for_job(self, job_id, username="uploader"):
        def ended():
            job = self.api(username, "GET", f"/jobs/{job_id}")
            return job["finished_at"] and job

        return wait_for(ended)

    def upload(self, *files, username="uploader"):
        """Send files or zips through the API, wait for their staging, and return its report."""
        department = self.api(username, "GET", "/departments")["items"][0]
        path = "/uploads/" + self.api(username, "POST", "/uploads", json={"department_id": department["id"]})["id"]
        for file in files:
            with file.open("rb") as content:
                self.api(username, "POST", f"{path}/files", files={"file": content})
        job = self.wait_for_job(self.api(username, "POST", f"{path}/finish")["job"]["id"], username)
        assert job["state"] == "succeeded", job["message"]
        return self.api(username, "GET", f"{path}/report")
