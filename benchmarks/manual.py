"""Runs the examples of the quick start and the guides, in one new folder: `python -m benchmarks.manual`.

Installing is left out. A server gets a free port, must answer on it, and is then stopped. `--coarse` uses the phantoms
with few voxels throughout. Name pages to run only those; `--folder` keeps the files from one run to the next.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from tests.support.manual import PAGES, ROOT

GUIDES = ("quick-start", "guide-department", "guide-qa", "guide-admin")


def serve(line, **where):
    with subprocess.Popen(
        ["/bin/bash", "-c", f"exec env {line} --port 0"], stdout=subprocess.PIPE, text=True, **where
    ) as server:
        try:
            address = next(found[0] for said in server.stdout if (found := re.search(r"http://127\.0\.0\.1:\d+", said)))
            requests.get(f"{address}/sign-in/", timeout=120).raise_for_status()
        finally:
            server.terminate()


def run_page(name, folder, coarse):
    variables = {key: value for key, value in os.environ.items() if not key.startswith("ISOWARP_")}
    variables |= {"ISOWARP_DATA": str(folder / "data"), "ISOWARP_WARM_UP": "0", "PYTHONUNBUFFERED": "1"}
    where = {"cwd": folder, "env": variables | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}}
    for language, text in PAGES[ROOT / "docs" / f"{name}.md"].blocks:
        if language == "python":
            print(f"\n>>> {name}: {text.splitlines()[-1].strip()}", flush=True)
            subprocess.run([sys.executable, "-c", text], check=True, **where)
            continue
        for line in (line for line in text.splitlines() if line and not line.startswith("pip ")):
            if coarse and re.search("isowarp (demo|commission)", line):
                line += " --coarse"
            print(f"\n$ {line}", flush=True)
            if re.search("isowarp (demo|serve)", line):
                serve(line, **where)
            else:
                subprocess.run(["/bin/bash", "-c", line], check=True, **where)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", default=GUIDES)
    parser.add_argument("--coarse", action="store_true")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for page in options.pages:
            run_page(page, (options.folder or Path(scratch)).resolve(), options.coarse)
    print("\nEvery example ran.")
