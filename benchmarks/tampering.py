"""Tamper with copies of a small installation, and run the real `isowarp verify`: `python -m benchmarks.tampering`."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

INSTALLATION = Path(__file__).parents[1] / "tests" / "releases" / "0.1.0.tar.xz"
SWAP = """
    UPDATE audit_event SET sequence = 0 WHERE sequence = 5;
    UPDATE audit_event SET sequence = 5 WHERE sequence = 6;
    UPDATE audit_event SET sequence = 6 WHERE sequence = 0
"""
STATEMENTS = {
    "An edited event": "UPDATE audit_event SET actor_id = NULL WHERE kind = 'result_accepted'",
    "A deleted event": "DELETE FROM audit_event WHERE sequence = 5",
    "Two events swapped": SWAP,
    "A cut tail": "DELETE FROM audit_event WHERE sequence >= (SELECT sequence FROM audit_event WHERE hash = '{head}')",
    "An edited comment": "UPDATE reviews_decision SET comment = 'Fine.' WHERE verdict = 'rejected'",
}
FILES = {"An altered original": "archive/*/*/*", "An altered result": "results/*/field.nii.gz"}


def verify(data: Path, head: str, case: str) -> bool:
    command = [sys.executable, "-m", "isowarp_cli", "verify", "--head", head]
    run = subprocess.run(command, env=os.environ | {"ISOWARP_DATA": str(data)}, capture_output=True, text=True)
    print(f"{case:<20} exit {run.returncode}  {(run.stdout + run.stderr).splitlines()[0]}", flush=True)
    return run.returncode == 0


def tamper(data: Path, head: str, case: str) -> None:
    if case in FILES:
        path = min(data.glob(FILES[case]))
        content = path.read_bytes()
        path.chmod(0o600)
        path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        return
    with closing(sqlite3.connect(data / "isowarp.sqlite3")) as database:
        database.executescript("DROP TRIGGER audit_event_no_update; DROP TRIGGER audit_event_no_delete")
        database.executescript(STATEMENTS[case].format(head=head))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, tarfile.open(INSTALLATION) as archive:
        archive.extractall(folder, filter="data")
        intact = Path(folder, "data")
        head = json.loads((intact / "facts.json").read_text())["head"]
        right = [verify(intact, head, "Nothing changed")]
        for case in (*STATEMENTS, *FILES):
            copy = shutil.copytree(intact, Path(folder, case))
            tamper(copy, head, case)
            right.append(not verify(copy, head, case))
    sys.exit(not all(right))


if __name__ == "__main__":
    main()
