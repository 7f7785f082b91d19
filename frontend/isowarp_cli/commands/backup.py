from pathlib import Path
from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp_cli.platform_options import open_database, reaching_database
from isowarp_cli.progress import progress_bar


def command(
    folder: Annotated[Path, typer.Argument(help="Where backups are kept. Each is a dated folder in it.")],
    keep: Annotated[
        int | None, typer.Option(min=1, help="Then delete all but this many of the installation's backups there.")
    ] = None,
) -> None:
    """Back up the database, the files and the keys, while Isowarp runs."""
    open_database(upgrading=False)
    from isowarp_cli.backup_wording import described
    from isowarp_platform.backups.making import make_backup

    with reaching_database(), progress_bar() as progress:
        made = make_backup(folder, keep=keep, progress=progress)
    print(f"Backup: {made.backup.folder}", *described(made.backup), sep="\n")
    for line in (*(f"Deleted {path}" for path in made.deleted), *made.faults):
        print(line)
    if made.faults:
        raise InputError(f"The backup is complete, but the installation has faults ({len(made.faults)}), as listed.")
