"""Install Isowarp outside the checkout, and use it: `python -m benchmarks.installing python3.11 python3.13`.

For each Python it installs the last commit twice, from a built wheel and from a git URL, with the newest dependencies
that it allows. It needs uv.
"""

import argparse
import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from isowarp import phantoms
from isowarp.geometry import Provenance
from isowarp.io.dicom import new_uid, write_series

ROOT = Path(__file__).parents[1]
PAGES = ("/", "/patients/", "/results/", "/history/", "/audit/", "/api/docs")
PATIENCE_S = 1200


def run(*command: str | Path, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def wait_for(condition: Callable[[], object]):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise SystemExit("Waited in vain.")
        time.sleep(0.5)
    return value


def sign_in(http: requests.Session, url: str, username: str, password: str) -> None:
    http.get(f"{url}/sign-in/").raise_for_status()
    form = {"username": username, "password": password, "csrfmiddlewaretoken": http.cookies["csrftoken"]}
    http.post(f"{url}/sign-in/", form, headers={"Origin": url}).raise_for_status()
    http.headers.update({"X-CSRFToken": http.cookies["csrftoken"], "Origin": url})


def fetch(http: requests.Session, method: str, url: str, **options) -> requests.Response:
    response = http.request(method, url, allow_redirects=False, timeout=PATIENCE_S, **options)
    if not 200 <= response.status_code < 300:
        raise SystemExit(f"{url} answered {response.status_code}: {response.text[:300]}")
    return response


def register(http: requests.Session, url: str, fixed_id: str, moving_id: str) -> dict:
    """A rigid registration, which one of the server's workers must finish."""
    body = {"fixed_id": fixed_id, "moving_id": moving_id, "method": {"name": "rigid"}}
    path = f"{url}/api/registrations/" + fetch(http, "POST", f"{url}/api/registrations", json=body).json()["id"]
    found = wait_for(lambda: (now := fetch(http, "GET", path).json())["job"]["finished_at"] and now)
    if found["job"]["state"] != "succeeded":
        raise SystemExit(f"The job has {found['job']['state']}: {found['job']['message']}")
    return found


def use_demo(printed: str) -> str:
    url, http = re.search(r"http://127\.0\.0\.1:\d+", printed)[0], requests.Session()
    sign_in(http, url, *re.search(r"(?m)^  (admin) +(\S+)", printed).groups())
    first = fetch(http, "GET", f"{url}/api/registrations").json()["items"][-1]
    done = register(http, url, first["fixed_id"], first["moving_id"])
    pages = [fetch(http, "GET", url + path).text for path in (*PAGES, f"/registrations/{done['id']}/")]
    files = {path for page in pages for path in re.findall(r'"(/static/[^"#]+|/plotly[^"]+)', page)}
    for path in (*files, f"/results/{done['result']['id']}/report.pdf"):
        fetch(http, "GET", url + path)
    return f"served {len(pages)} pages, their {len(files)} files and a report, and finished a job"


def check(python: str, source: str, folder: Path, scans: list[Path]) -> str:
    run("uv", "venv", "--python", python, folder / "venv")
    run("uv", "pip", "install", "--python", folder / "venv", source)
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ISOWARP_", "PYTHON", "DJANGO_"))}
    shared = {"JAX_COMPILATION_CACHE_DIR": str(folder.parent / "compiled")}
    outside = {"cwd": folder, "env": shared | kept | {"ISOWARP_DATA": str(folder / "data")}}
    isowarp, log = folder / "venv/bin/isowarp", folder / "log"
    with log.open("w") as output:
        demo = subprocess.Popen([isowarp, "demo", "--coarse", "--port", "0"], stdout=output, stderr=output, **outside)
    try:
        wait_for(lambda: demo.poll() is not None or "Sign in at" in log.read_text())
        if demo.poll() is not None:
            raise SystemExit(log.read_text())
        outcome = use_demo(log.read_text())
    finally:
        demo.terminate()
        demo.wait()
    run(isowarp, "register", *scans, "--out", "registered", **outside)
    if not (folder / "registered/field.nii.gz").exists():
        raise SystemExit("`isowarp register` wrote no field.")
    warnings = "".join(f"\n  {line}" for line in log.read_text().splitlines() if re.search("warning|error", line, re.I))
    return f"the demo {outcome}; `isowarp register` wrote its field.{warnings}"


def write_scans(folder: Path) -> list[Path]:
    """A folder for each of two simulated CTs of one patient, as coarse as those of `isowarp demo --coarse`."""
    pair = phantoms.breathing_pair(phantoms.torso_grid((48, 64, 64)))
    study = Provenance("PHANTOM-9", "Phantom^Installed", new_uid(), "")
    for name, image in (("fixed", pair.fixed), ("moving", pair.moving)):
        write_series(image, folder / name, study)
    return [folder / "fixed", folder / "moving"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+")
    pythons = parser.parse_args().pythons
    with TemporaryDirectory() as name:
        scratch = Path(name)
        run("git", "clone", "--quiet", ROOT, scratch / "clone")
        run("uv", "build", "--out-dir", scratch / "dist", scratch / "clone")
        sources = {"a wheel": str(next(scratch.glob("dist/*.whl"))), "git": f"git+{(scratch / 'clone').as_uri()}"}
        scans = write_scans(scratch)
        for number, python in enumerate(pythons):
            for kind, source in sources.items():
                outcome = check(python, source, scratch / f"{number} from {kind}", scans)
                print(f"{run(python, '--version').strip()}, from {kind}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
