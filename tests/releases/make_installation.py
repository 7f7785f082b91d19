"""Makes `<version>.tar.xz`: a small installation and its backup, as the code of one commit wrote them.

    python tests/releases/make_installation.py [COMMIT]

Run it for each release, once its last migration is committed. The archives of earlier releases are never made again.
`facts.json` holds what the release answered, and the password and token of its made-up users.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
NOT_KEPT = ("compiled", "scratch", "broker.sqlite3", "secret")


def main(commit="HEAD"):
    with tempfile.TemporaryDirectory() as folder:
        source, made = Path(folder, "source"), Path(folder, "made")
        source.mkdir()
        archive = subprocess.check_output(["git", "archive", commit], cwd=HERE.parents[1])
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
        version = tomllib.loads((source / "pyproject.toml").read_text())["project"]["version"]
        roots = os.pathsep.join(str(source / root) for root in ("workers", "platform", "frontend", "."))
        variables = {name: value for name, value in os.environ.items() if not name.startswith("ISOWARP_")}
        variables |= {"PYTHONPATH": roots, "ISOWARP_DATA": str(made / "data"), "ISOWARP_WARM_UP": "0"}
        subprocess.run([sys.executable, "-P", HERE / "filling.py", source], env=variables, check=True)
        with tarfile.open(HERE / f"{version}.tar.xz", "w:xz", preset=9) as packed:
            for path in sorted(made.iterdir()):
                packed.add(path, path.name, filter=portable)


def portable(member):
    name = Path(member.name)
    if name.parts[0] == "data" and (name.name.startswith(NOT_KEPT) or name.suffix == ".lock"):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
