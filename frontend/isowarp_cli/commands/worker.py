import os
from contextlib import nullcontext
from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp_cli.platform_options import open_database


def command(
    queue: Annotated[
        list[str] | None,
        typer.Option(
            help="staging, compute, training or stream. By default all, the last two in processes of their own."
        ),
    ] = None,
    parent_pid: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run a worker on its own. `isowarp serve` starts its own."""
    open_database()
    from isowarp_cli.supervising import supervising
    from isowarp_platform.jobs.broker import QUEUES, STANDING
    from isowarp_workers.worker import run_worker

    if unknown := set(queue or ()) - set(QUEUES):
        raise InputError(f"There is no queue called {min(unknown)}; choose from {', '.join(QUEUES)}.")
    if not parent_pid:
        print("Waiting for jobs. Press Ctrl+C to stop.", flush=True)
    if queue == ["training"]:
        os.nice(10)  # hours of training give way to a registration that someone is waiting for
    with nullcontext() if queue else supervising(standing=()):
        run_worker(queue or STANDING, parent_pid=parent_pid)
