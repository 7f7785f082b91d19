from pathlib import Path
from typing import Annotated

import typer

from isowarp_cli.platform_options import reaching_database
from isowarp_cli.progress import progress_bar


def command(
    backup: Annotated[Path, typer.Argument(help="A folder that `isowarp backup` made.")],
    check: Annotated[bool, typer.Option("--check", help="Only compare the backup with its checksums.")] = False,
    accept_faults: Annotated[
        bool, typer.Option("--accept-faults", help="Restore it even if `isowarp verify` would find faults in it.")
    ] = False,
) -> None:
    """Restore a backup into an empty installation, on SQLite or PostgreSQL, and verify it."""
    from isowarp_platform.startup import configure

    configure()
    from isowarp.home import data_folder
    from isowarp_cli.backup_wording import described
    from isowarp_platform.backups.restoring import check_backup, restore_backup

    if check:
        with progress_bar() as progress:
            checked = check_backup(backup, progress)
        print(f"The backup {checked.folder} is whole, and this release can read it.", *described(checked), sep="\n")
        return
    with reaching_database(), progress_bar() as progress:
        done = restore_backup(backup, accept_faults=accept_faults, progress=progress)
    print(f"Restored {done.backup.folder} into {data_folder()}.", *described(done.backup), *done.faults, sep="\n")
    print(f"Faults accepted: {len(done.faults)}." if done.faults else "The trail, records and files verify.")
    print(f"Jobs that will run again: {done.resumed_jobs}. Sendings and streams that were ended: {done.failed_jobs}.")
    print("Repeat any erasure, withdrawal, deactivation or revocation that came after the backup.")
