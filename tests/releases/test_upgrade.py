"""Today's code on a data folder that release 0.1.0 wrote. `make_installation.py` made it."""

import hashlib
import json
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.support.remains import files_holding


def test_a_released_installation_migrates_verifies_shows_and_can_be_erased(tmp_path):
    from tests.support.platform_server import ROOT, environment

    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    data = tmp_path / "data"
    facts = (data / "facts.json").rename(tmp_path / "facts.json")
    command = [sys.executable, "-m", "tests.releases.test_upgrade", facts]
    run = subprocess.run(command, env=environment(data), cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.count("are intact") == 2


def assert_contains(now, then, where):
    """Answers may have gained members, but none has gone or changed."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_contains(now[name], value, f"{where}.{name}")
    elif isinstance(then, list):
        for new, old in zip(now, then, strict=True):
            assert_contains(new, old, where)
    else:
        assert now == then, (where, now, then)


def use_the_installation(facts):
    """In a process of its own, because Django is set up for one data folder."""
    from isowarp_cli.commands.verify import command as verify

    verify(facts["head"])
    from django.test import Client

    from isowarp_platform import storage
    from isowarp_platform.patients.models import Patient, Volume
    from isowarp_platform.results.models import Result

    api = Client(headers={"Host": "localhost", "Authorization": f"Bearer {facts['token']}"})
    for path, answer in facts["answers"].items():
        assert_contains(api.get(path).json(), answer, path)
    export = api.post(f"/api/results/{facts['exported']['result']}/exports", {}, content_type="application/json")
    assert hashlib.sha256(export.getvalue()).hexdigest() == facts["exported"]["sha256"]

    browser = Client(headers={"Host": "localhost"})
    assert browser.post("/sign-in/", {"username": "physicist", "password": facts["password"]}).status_code == 302
    pages = ["/", "/results/", "/history/", "/audit/", *(f"/patients/{one.id}/" for one in Patient.objects.all())]
    pages += [f"/volumes/{one.id}/slice/?channels=fixed&axis=0&index=3" for one in Volume.objects.all()]
    for result in Result.objects.select_related("job"):
        pages.append(f"/{'registrations' if result.kind == 'registration' else 'derivations'}/{result.job.subject_id}/")
    shown = {path: browser.get(path) for path in pages}
    assert {path for path, page in shown.items() if page.status_code != 200} == set()
    for comment in ("The tumour has moved.", "Look at the diaphragm again.", "The diaphragm is fine."):
        assert sum(comment.encode() in page.getvalue() for page in shown.values()) >= 3, comment

    words, patient = ("PHANTOM-2", "Phantom^Breathing"), Patient.objects.get(dicom_id="PHANTOM-2")
    assert files_holding(storage.folder("exports"), *words)
    erasure = api.post(f"/api/patients/{patient.id}/erasure", {"ground": "requested"}, content_type="application/json")
    assert erasure.status_code == 204, erasure.text
    assert files_holding(storage.folder(), *words) == []
    counts = {name: len(list(storage.folder(name).iterdir())) for name in ("results", "volumes", "overlays", "exports")}
    assert counts == {"results": 1, "volumes": 2, "overlays": 0, "exports": 0}
    verify(facts["head"])


if __name__ == "__main__":
    use_the_installation(json.loads(Path(sys.argv[1]).read_text()))
