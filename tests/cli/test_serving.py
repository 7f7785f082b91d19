import re
import shlex

import psutil
import pytest
import requests
from typer.main import get_command

from isowarp_cli.main import build_app
from tests.support.platform_server import ROOT, Server, wait_for


@pytest.mark.embedded_only("Sharing a socket does not involve the database.")
def test_a_second_web_process_answers_on_the_same_port_and_ends_with_the_first(tmp_path):
    with Server.create(tmp_path, "--no-workers", "--processes", "2") as server:
        first = psutil.Process(server.process.pid)
        (second,) = wait_for(first.children)
        first.suspend()
        try:
            assert server.api("uploader", "GET", "/me")["username"] == "uploader"
        finally:
            first.kill()
        wait_for(lambda: not psutil.pid_exists(second.pid) or second.status() == psutil.STATUS_ZOMBIE)
        with pytest.raises(requests.ConnectionError):
            requests.get(server.url, timeout=60)


def test_every_command_in_the_deployment_files_is_one_that_isowarp_takes():
    units = "".join(path.read_text() for path in ROOT.glob("deploy/systemd/*.service")).replace("%i", "0")
    containers = "".join(ROOT.joinpath("deploy", name).read_text() for name in ("compose.yaml", "Dockerfile"))
    lines = re.findall(r"ExecStart=\S+ (.*)", units)
    lines += re.findall(r"(?m)^(?:CMD| +command:) \[(?!postgres|redis)(.*)\]", containers)
    commands = get_command(build_app()).commands
    assert len(lines) == 11
    for name, *arguments in (shlex.split(line.replace(",", "")) for line in lines):
        commands[name].make_context(name, arguments)
