"""Goes past each limit of docs/limits.md, in a process of its own that may hold 1 GiB, and prints the refusal.

python -m benchmarks.limits [WORD]...

Words choose the cases whose names hold them. The memory is the process's peak, its interpreter and the input included.
It exits 1 if any input was not refused for its limit.
"""

import os
import re
import resource
import sys
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.isolation import empty_cache, peak_gb
from isowarp.errors import InputError

CAP_BYTES = 2**30
Attempt = Callable[[], object]
Case = tuple[str, Callable[[Path], Attempt]]
"""What the refusal must say, and how to make the input in a folder."""


def run(name: str, case: Case) -> None:
    expected, prepare = case
    with TemporaryDirectory() as folder:
        attempt = prepare(Path(folder))
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of making the input
        began, cpu_began, said = time.perf_counter(), time.process_time(), "NOT REFUSED"
        try:
            attempt()
        except InputError as refusal:
            said = str(refusal)
        seconds, cpu_s = time.perf_counter() - began, time.process_time() - cpu_began
    print(f"| {name} | {said[:160]} | {seconds:.2f} | {cpu_s:.2f} | {1000 * peak_gb():.0f} |", flush=True)
    sys.exit(not re.search(expected, said))


def main(words: list[str]) -> None:
    from isowarp_platform.startup import prepare

    prepare()
    from django.db import connections

    from benchmarks.limits_of_files import CASES
    from benchmarks.limits_of_requests import request_cases

    cases = {name: case for name, case in (CASES | request_cases()).items() if any(w in name for w in words or [""])}
    connections.close_all()
    print("| Past the limit of | Refusal | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|", flush=True)
    failed = []
    for name, case in cases.items():
        process = get_context("fork").Process(target=run, args=(name, case))
        process.start()
        process.join()
        failed += [name] * bool(process.exitcode)
    print(f"{len(cases) - len(failed)} of {len(cases)} were refused for their limit.", *failed, sep="\n")
    sys.exit(bool(failed))


if __name__ == "__main__":
    for variable in ("DATABASE_URL", "DATABASE_URL_FILE", "BROKER_URL", "BROKER_URL_FILE", "HTTPS", "EMAIL_HOST"):
        os.environ.pop(f"ISOWARP_{variable}", None)
    with empty_cache():
        main(sys.argv[1:])
