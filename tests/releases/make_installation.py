"""Makes `0.1.0.tar.xz`: a small data folder as that release's own code wrote it, from simulated patients.

    python tests/releases/make_installation.py

The archive's `facts.json` holds what the release answered, and the password and token of its made-up users.
"""

import hashlib
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

RELEASE, COMMIT = "0.1.0", "4567873"
HERE = Path(__file__).resolve().parent
SHAPE = (16, 24, 24)
PASSWORD = "only-for-the-tests"
NOT_KEPT = ("compiled", "scratch", "broker.sqlite3", "migrate.lock", "secret")


def main():
    with tempfile.TemporaryDirectory() as folder:
        source, data = Path(folder, "source"), Path(folder, "data")
        source.mkdir()
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=HERE.parents[1])
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
        roots = os.pathsep.join(str(source / root) for root in ("workers", "platform", "frontend"))
        variables = os.environ | {"PYTHONPATH": roots, "ISOWARP_DATA": str(data), "ISOWARP_WARM_UP": "0"}
        subprocess.run([sys.executable, __file__, str(source)], env=variables, check=True)
        with tarfile.open(HERE / f"{RELEASE}.tar.xz", "w:xz") as packed:
            packed.add(data, "data", filter=portable)


def portable(member):
    if Path(member.name).name.startswith(NOT_KEPT):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def use_the_release(source):
    import isowarp_platform.startup

    assert Path(isowarp_platform.startup.__file__).is_relative_to(source)
    isowarp_platform.startup.prepare()
    from django.db import connection
    from django.test import Client

    from isowarp_cli import demo_cases
    from isowarp_platform import storage
    from isowarp_platform.accounts import services
    from isowarp_platform.audit.chain import check_chain
    from isowarp_platform.results.exporting import download_dicom
    from isowarp_platform.results.models import Result
    from isowarp_platform.reviews.services import decide

    department = services.create_department(user=None, name="Radiotherapy")
    roles = ["uploader", "reviewer", "auditor", "admin"]
    user = services.create_user(user=None, department=department, username="physicist", password=PASSWORD, roles=roles)
    with mock.patch.object(demo_cases, "COARSE_SHAPE", SHAPE), mock.patch("socket.gethostname", return_value="server"):
        demo_cases.load_cases(department, coarse=True)
    rigid, deformable, structures, dose = Result.objects.order_by("created_at")
    decide(user=user, result=rigid, verdict="rejected", comment="The tumour has moved.")
    first = decide(user=user, result=deformable, verdict="rejected", comment="Look at the diaphragm again.")
    decide(user=user, result=deformable, verdict="accepted", comment="The diaphragm is fine.", supersedes=first.id)
    decide(user=user, result=structures, verdict="accepted")
    exported = download_dicom(user=user, result=deformable).getvalue()
    download_dicom(user=user, result=dose, reason="For a second opinion.")
    token = services.create_token(user=user, name="script")[1]
    client = Client(headers={"Authorization": f"Bearer {token}", "Host": "localhost"})
    paths = ["/api/me", "/api/patients", "/api/registrations", "/api/derivations"]
    paths += [f"/api/results/{result.id}{part}" for result in Result.objects.all() for part in ("", "/decisions")]
    answers = {path: client.get(path) for path in paths}
    assert {answer.status_code for answer in answers.values()} == {200}
    facts = {
        "password": PASSWORD,
        "token": token,
        "answers": {path: answer.json() for path, answer in answers.items()},
        "exported": {"result": str(deformable.id), "sha256": hashlib.sha256(exported).hexdigest()},
        "head": check_chain().head,
    }
    storage.folder("facts.json").write_text(json.dumps(facts))
    connection.close()


if __name__ == "__main__":
    use_the_release(sys.argv[1]) if sys.argv[1:] else main()
