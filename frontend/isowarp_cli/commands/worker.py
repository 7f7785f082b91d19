import os
import threading
from contextlib import AbstractContextManager
from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp_cli.platform_options import open_database

QUEUE_HELP = """couch, stream, uploads, sending, routine, batch or training; or the group staging (uploads and sending)
or compute (couch, routine and batch). It can be repeated. By default all are served, in processes of their own."""
GPU_HELP = "A GPU's number or UUID, or `all`. It can be repeated, and each GPU gets a process."


def command(
    queue: Annotated[list[str] | None, typer.Option(help=QUEUE_HELP.replace("\n", " "))] = None,
    gpu: Annotated[list[str] | None, typer.Option(help=GPU_HELP)] = None,
    parent_pid: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run workers on their own. `isowarp serve` starts its own."""
    open_database()
    from isowarp_cli import gpus, spooling, supervising
    from isowarp_platform.jobs.queues import SERVICES, named
    from isowarp_platform.monitoring import logs
    from isowarp_workers.devices import use_gpu
    from isowarp_workers.worker import run_worker

    queues, devices = named(queue or ()), gpus.chosen(gpu or ())
    if queues and devices and not any(SERVICES[one].computes for one in queues):
        raise InputError("Uploads and sendings use no GPU, so leave --gpu out.")
    if not parent_pid:
        print("Waiting for jobs. Press Ctrl+C to stop.", flush=True)
    logs.guard_process()
    spooling.spool_in_the_data_folder()
    if not queues:
        _until_stopped(supervising.supervising(devices))
    elif len(devices) > 1:
        _until_stopped(supervising.keeping([supervising.worker(queues, device) for device in devices]))
    else:
        # Before any thread starts, since Linux keeps a niceness for each.
        os.nice(min(SERVICES[one].niceness for one in queues))
        for device in devices:
            use_gpu(device)
        run_worker(queues, parent_pid=parent_pid)


def _until_stopped(workers: AbstractContextManager[None]) -> None:
    from isowarp_cli.supervising import exit_on_signals

    exit_on_signals()
    with workers:
        threading.Event().wait()
