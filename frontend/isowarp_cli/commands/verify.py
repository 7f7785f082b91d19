import re
from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp.home import data_folder
from isowarp_cli.platform_options import open_database
from isowarp_cli.progress import progress_bar


def command(
    head: Annotated[
        str, typer.Option(help="A head hash from an earlier run, which the trail must still contain.")
    ] = "",
) -> None:
    """Check the audit trail, the decisions, the roles and every stored file's checksum."""
    if (head := head.strip().lower()) and not re.fullmatch("[0-9a-f]{64}", head):
        raise InputError("--head must be the 64 hexadecimal digits of a head hash.")
    open_database()
    from isowarp_platform import integrity, schema
    from isowarp_platform.audit.models import Event

    if not Event.objects.exists():
        raise InputError(f"There is no audit trail to verify for {data_folder()}.")
    check = integrity.Check(head)
    with schema.snapshot(), progress_bar() as progress:
        problems = list(check.problems(progress))
    if problems:
        print(*problems, sep="\n")
        raise InputError(f"Verification failed; problems found: {len(problems)}.")
    print(f"All {check.events:,} audit events and {check.files:,} stored files are intact.")
    print("The trail holds the given head." if head else "Without --head, a cut-off end of the trail would not show.")
    print(f"Head hash: {check.head}")
