import re
from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp.home import data_folder
from isowarp_cli.platform_options import open_database


def command(
    head: Annotated[
        str, typer.Option(help="A head hash from an earlier run, which the trail must still contain.")
    ] = "",
) -> None:
    """Check the audit trail, the decisions, the roles and every stored file's checksum."""
    if (head := head.strip().lower()) and not re.fullmatch("[0-9a-f]{64}", head):
        raise InputError("--head must be the 64 hexadecimal digits of a head hash.")
    open_database()
    from rich.console import Console
    from rich.progress import track

    from isowarp_platform import integrity
    from isowarp_platform.audit.chain import check_chain

    chain = check_chain(head)
    if not chain.events:
        raise InputError(f"There is no audit trail to verify for {data_folder()}.")
    # First, because the checks that follow read the events, and a forged one could stop them.
    for problem in chain.problems:
        print(problem, flush=True)
    files = integrity.stored_files()
    console = Console(stderr=True)
    shown = track(files.items(), "Checking files", console=console, transient=True, disable=not console.is_terminal)
    problems = list(integrity.record_problems())
    problems += filter(None, (integrity.file_problem(path, sha256) for path, sha256 in shown))
    for problem in problems:
        print(problem)
    if count := len(chain.problems) + len(problems):
        raise InputError(f"Verification failed; problems found: {count}.")
    print(f"All {chain.events:,} audit events and {len(files):,} stored files are intact.")
    print("The trail holds the given head." if head else "Without --head, a cut-off end of the trail would not show.")
    print(f"Head hash: {chain.head}")
