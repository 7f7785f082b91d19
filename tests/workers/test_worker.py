"""The real server and real workers, on the database and broker of this run."""

import hashlib
import subprocess
import sys

import psutil
import pytest
import requests

from tests.support import backend, torso
from tests.support.platform_data import PATIENT_ID, write_scan
from tests.support.platform_server import ISOWARP, Server, environment, wait_for


@pytest.fixture
def start_worker():
    workers = []

    def start(server):
        with server.log.open("a") as log:
            command = [ISOWARP, "worker", "--queue", "staging", "--queue", "compute"]
            workers.append(subprocess.Popen(command, env=environment(server.data), stdout=log, stderr=log))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()
        worker.wait()


def test_a_job_whose_worker_is_killed_finishes_once(tmp_path, start_worker):
    pair = torso.breathing()
    files = [*write_scan(tmp_path, pair.fixed), *write_scan(tmp_path, pair.moving)]
    with Server.create(tmp_path, "--no-workers") as server:
        worker = start_worker(server)
        fixed, moving = (series["volumes"][0]["id"] for series in server.upload(*files)["series"])
        body = {"fixed_id": fixed, "moving_id": moving, "method": {"name": "rigid"}}
        job_id = server.api("uploader", "POST", "/registrations", json=body)["job"]["id"]
        wait_for(lambda: server.api("uploader", "GET", f"/jobs/{job_id}")["progress"] > 0)
        worker.kill()
        worker.wait()
        assert server.api("uploader", "GET", f"/jobs/{job_id}")["state"] == "running"

        start_worker(server)
        job = server.wait_for_job(job_id)
        assert (job["state"], job["attempt"]) == ("succeeded", 2), job["message"]
        assert (job["queue"], job["device"]) == ("routine", "cpu")
        (result,) = server.api("reviewer", "GET", "/results")["items"]
        assert [folder.name for folder in (server.data / "results").iterdir()] == [result["id"]]
        events = server.api("auditor", "GET", "/audit")["items"]
        assert [event["kind"] for event in events if event["subject_id"] == job_id] == [
            "job_succeeded",
            "job_interrupted",
        ]
        headers = {"Authorization": f"Bearer {server.tokens['reviewer']}"}
        saved = requests.get(f"{server.url}/api/results/{result['id']}/files/linear.tfm", headers=headers, timeout=60)
        assert hashlib.sha256(saved.content).hexdigest() == result["file_hashes"]["linear.tfm"]
    assert PATIENT_ID not in server.log.read_text()


WAKING = """
import os, threading, types
from isowarp_platform.startup import configure
configure()
from isowarp_platform.jobs import broker, models
from isowarp_workers.worker import listen
broker.create_tables()
woken = threading.Event()
threading.Thread(target=listen, args=(["couch"], [types.SimpleNamespace(wake=woken.set, idle=woken)])).start()
while not woken.wait(0.2):
    broker.send(models.Job(kind="location", queue="couch"))
os._exit(0)
"""


def test_a_message_wakes_a_worker(tmp_path):
    """The other tests would pass without, since a worker also looks by itself."""
    backend.attach(tmp_path)
    run = subprocess.run([sys.executable, "-c", WAKING], env=environment(tmp_path), capture_output=True, timeout=120)
    assert (run.returncode, run.stderr) == (0, b"")


def test_the_server_replaces_dead_workers_and_leaves_none_behind(tmp_path):
    with Server.create(tmp_path) as server:
        process = psutil.Process(server.process.pid)
        for worker in wait_for(lambda: len(process.children()) == 2 and process.children()):
            worker.kill()
        assert server.upload(*write_scan(tmp_path))["taken"] == 6
        assert requests.get(f"{server.url}/static/ninja/swagger-ui.css", timeout=60).ok
        listening = {socket.laddr.ip for socket in process.net_connections() if socket.status == "LISTEN"}
        workers = process.children()
    assert listening == {"127.0.0.1"}
    assert (server.process.returncode, [worker.is_running() for worker in workers]) == (0, [False, False])
