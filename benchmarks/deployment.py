"""Check the files in deploy/, and run their commands without containers or systemd: `python -m benchmarks.deployment`.

The units' commands and the Compose file's stand for two hosts. All start at once on one empty PostgreSQL database and
data folder, behind nginx with the shipped configuration. Only paths, addresses and ports are replaced. It needs
docker-compose, systemd-analyze, nginx, openssl, PostgreSQL and Redis.
"""

import json
import os
import re
import shlex
import shutil
import stat
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pydicom
import requests
from dicomweb_client.api import DICOMwebClient

from benchmarks.installing import ROOT, fetch, register, run, sign_in, wait_for, write_scans
from tests.support.servers import Postgres, Redis, free_port

DEPLOY, ISOWARP = ROOT / "deploy", str(Path(sys.executable).with_name("isowarp"))
PROXY_ADDRESS = "127.0.0.2"
"""The web servers see the proxy come from here, as they would from another host."""


def confirm(holds: object, claim: str) -> None:
    if not holds:
        raise SystemExit(f"Not so: {claim}.")
    print(f"{claim}.", flush=True)


def replaced(text: str, replacements: dict[str, object]) -> str:
    for old, new in replacements.items():
        text = text.replace(old, str(new))
    return text


def compose_commands(folder: Path) -> dict[str, str]:
    shutil.copytree(DEPLOY, folder, ignore=shutil.ignore_patterns(".env", "tls"))
    (folder / ".env").write_text((DEPLOY / "compose.env.example").read_text().replace("PASSWORD=", "PASSWORD=x"))
    files = ("--file", "compose.yaml", "--file", "compose.cuda.yaml", "--profile", "*")
    services = json.loads(run("docker-compose", *files, "config", "--format", "json", cwd=folder))["services"]
    ours = {name: one["command"] for name, one in services.items() if one["image"].startswith("isowarp")}
    confirm(ours, "Compose accepts its files")
    return {name: shlex.join([ISOWARP, *command]) for name, command in ours.items()}


def unit_commands(folder: Path) -> dict[str, str]:
    shutil.copytree(DEPLOY / "systemd", folder)
    units = sorted(folder.glob("isowarp-*.service"))
    for unit in units:
        unit.write_text(unit.read_text().replace("/opt/isowarp/bin/isowarp", ISOWARP))
    named = [str(unit).replace("@", "@0") for unit in (*units, *folder.glob("*.timer"))]
    verdict = subprocess.run([shutil.which("systemd-analyze"), "verify", *named], capture_output=True, text=True)
    confirm(not (verdict.returncode or verdict.stderr), f"systemd accepts the units{verdict.stderr}")
    return {unit.stem.removeprefix("isowarp-"): re.search("ExecStart=(.*)", unit.read_text())[1] for unit in units}


def proxy_command(folder: Path, *, http: int, https: int, webs: list[int]) -> list[str]:
    folder.mkdir()
    key = ("-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "certificate.pem")
    run(
        "openssl", "req", "-x509", *key, "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", cwd=folder
    )
    places = {"/etc/isowarp/tls": folder, "/var/log/nginx": folder}
    places |= {"listen 80": f"listen 127.0.0.1:{http}", "listen 443": f"listen 127.0.0.1:{https}"}
    places |= {"server 127.0.0.1:8000;": "".join(f"server 127.0.0.1:{port};" for port in webs)}
    site = "".join(
        replaced((DEPLOY / "nginx" / name).read_text(), places) for name in ("upstream.conf", "isowarp.conf")
    )
    spools = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    around = f"daemon off; pid pid; events {{}} http {{ {spools} proxy_bind {PROXY_ADDRESS};\n{site}}}"
    (folder / "nginx.conf").write_text(around)
    command = ["nginx", "-p", str(folder), "-e", "stderr", "-c", "nginx.conf"]
    run(*command, "-t")
    print("nginx accepts its configuration.")
    return command


def is_ready(port: int) -> bool:
    with suppress(requests.ConnectionError):
        return requests.get(f"http://127.0.0.1:{port}/readyz", timeout=60).ok
    return False


def use(http: requests.Session, url: str, scans: list[Path], dicom_port: int) -> None:
    def items(path: str) -> list[dict]:
        return fetch(http, "GET", f"{url}/api/{path}").json()["items"]

    department_id = items("departments")[0]["id"]
    caller = {"department_id": department_id, "name": "CT", "ae_title": "STORESCU", "address": "127.0.0.1"}
    fetch(http, "POST", f"{url}/api/callers", json=caller)
    storescu = (sys.executable, "-m", "pynetdicom", "storescu", "--called-aet", "ISOWARP")
    run(*storescu, "127.0.0.1", str(dicom_port), scans[0])
    client = DICOMwebClient(f"{url}/api/departments/{department_id}/dicomweb", session=http, chunk_size=50_000)
    client.store_instances([pydicom.dcmread(path) for path in scans[1].iterdir()])

    def volumes() -> list[str]:
        studies = [fetch(http, "GET", f"{url}/api/patients/{one['id']}/studies").json() for one in items("patients")]
        series = [one for patient in studies for study in patient["items"] for one in study["series"]]
        found = [volume["id"] for one in series for volume in one["volumes"] if volume["state"] == "ready"]
        return found if len(found) == len(scans) else []

    done = register(http, url, *wait_for(volumes))
    fetch(http, "GET", f"{url}/registrations/{done['id']}/")
    print("A scan sent by C-STORE and one sent in chunks by STOW-RS were registered, and the result's page opens.")
    (signing_in,) = items("audit?kind=signed_in")
    confirm(
        signing_in["details"]["address"] == "127.0.0.1", "The audit trail has the client's address, not a forged one"
    )


def main(scratch: Path, stack: ExitStack) -> None:
    compose, units = compose_commands(scratch / "compose"), unit_commands(scratch / "units")
    http_port, https_port, *ports = (free_port() for _ in range(6))
    webs, receivers, url = ports[:2], ports[2:], f"https://localhost:{https_port}"
    proxy = proxy_command(scratch / "nginx", http=http_port, https=https_port, webs=webs)
    postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
    example = shlex.split((DEPLOY / "systemd/environment.example").read_text(), comments=True)
    variables = os.environ | dict(line.split("=", 1) for line in example)
    variables |= {"ISOWARP_DATA": str(scratch / "data"), "ISOWARP_PROXIES": PROXY_ADDRESS, "ISOWARP_WARM_UP": "0"}
    variables |= {"ISOWARP_DATABASE_URL": postgres.create_database(), "ISOWARP_BROKER_URL": redis.url}
    local = dict.fromkeys(("0.0.0.0", "${WEB_ADDRESS}"), "127.0.0.1")  # noqa: S104
    local |= {" /var/backups/isowarp": f" {scratch}/backups", " /backups": f" {scratch}/backups", "%i": "staging"}

    def command(line: str) -> list[str]:
        return shlex.split(replaced(line, local))

    lines = [f"{host['web']} --port {port}" for host, port in zip((units, compose), webs, strict=True)]
    lines += [f"{host['receiver']} --port {port}" for host, port in zip((units, compose), receivers, strict=True)]
    lines += [units["worker@"], *{units["worker"], compose["worker"]}]
    log, processes = stack.enter_context((scratch / "log").open("a")), []
    stack.push(lambda failure, *_: failure and print(Path(log.name).read_text()[-5000:]))
    for arguments in (proxy, *map(command, lines)):
        processes.append(stack.enter_context(subprocess.Popen(arguments, env=variables, stdout=log, stderr=log)))
        stack.callback(processes[-1].terminate)
    wait_for(lambda: any(process.poll() is not None for process in processes) or all(map(is_ready, webs)))
    confirm(all(process.poll() is None for process in processes), "All started together on an empty database")

    http = requests.Session()
    http.trust_env, http.verify = False, str(scratch / "nginx/certificate.pem")
    http.headers["X-Forwarded-For"] = "192.0.2.1"
    sign_in(http, url, "chief", re.search(r"Password: (\S+)", run(ISOWARP, "user", "chief", env=variables))[1])
    confirm(all(cookie.secure for cookie in http.cookies), "Signing in over TLS gives secure cookies")
    use(http, url, write_scans(scratch), receivers[0])
    for port, what in ((http_port, "the proxy"), (webs[0], "a web server")):
        answer = requests.get(f"http://localhost:{port}/sign-in/", allow_redirects=False, timeout=60)
        confirm(answer.headers["Location"].startswith("https://"), f"Plain HTTP to {what} is sent on to HTTPS")
    processes[1].terminate()
    processes[1].wait()
    confirm(all(http.get(url, allow_redirects=False).status_code == 200 for _ in range(6)), "One web server can go")
    postgres.restart()
    confirm(all(http.get(url, allow_redirects=False).status_code == 200 for _ in range(40)), "PostgreSQL can restart")
    for line in (units["backup"], compose["backup"], f"{ISOWARP} verify"):
        run(*command(line), env=variables)
    modes = {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (scratch / "data").rglob("*")}
    confirm(modes == {0}, "Both backup commands ran, the installation verifies, and its files are private")
    confirm("no issues" in run(sys.executable, ROOT / "manage.py", "check", "--deploy", env=variables), "Django agrees")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary, ExitStack() as running:
        main(Path(temporary), running)
