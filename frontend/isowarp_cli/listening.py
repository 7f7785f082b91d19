"""What a process that takes in files from the network runs: the DICOM receiver, and the care of what has arrived."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from django.db import connection

from isowarp.errors import InputError
from isowarp_cli.spooling import spool_in_the_data_folder
from isowarp_cli.supervising import exit_on_signals
from isowarp_platform import storage
from isowarp_platform.monitoring.logs import guard_process
from isowarp_platform.network.application import own_ae_title
from isowarp_platform.network.deliveries import finish_silent_deliveries
from isowarp_platform.network.models import Caller
from isowarp_platform.network.receiver import receiving
from isowarp_platform.repeating import repeating

TEND_EVERY_S = 0.25
PAUSE_AFTER_FAULT_S = 10.0
ABANDONED_AFTER_S = 600.0


def set_up_process() -> None:
    guard_process()
    spool_in_the_data_folder()  # Waitress, Django and pynetdicom put what they receive in temporary files.
    exit_on_signals()


@contextmanager
def taking_in(dicom_address: tuple[str, int] | None) -> Iterator[None]:
    """Without an address there is no receiver, and only STOW-RS deliveries are finished."""
    set_up_process()
    with ExitStack() as stack:
        if dicom_address:
            host, port = dicom_address
            try:
                port = stack.enter_context(receiving(host, port))
            except OSError as error:
                raise cannot_listen(host, port, error) from None
            print(f"Receiving DICOM as {own_ae_title()} on {host} port {port}.", flush=True)
            if not Caller.objects.filter(removed=False).exists():
                print("No caller is allowed yet, so every call is refused until an admin adds one.", flush=True)
            connection.close()
        stack.enter_context(repeating(_tend_deliveries, every_s=TEND_EVERY_S, pause_after_fault_s=PAUSE_AFTER_FAULT_S))
        yield


def clear_spool() -> None:
    """Remove the parts of objects whose transfer broke off. Their senders never heard of success."""
    for path in storage.folder("spool").rglob("*"):
        with suppress(FileNotFoundError):
            if path.is_file() and path.stat().st_mtime < time.time() - ABANDONED_AFTER_S:
                path.unlink()


def cannot_listen(host: str, port: int, error: OSError) -> InputError:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is unknown"
    return InputError(f"Cannot listen on {host} port {port} ({cause}); choose another host or port.")


def _tend_deliveries() -> None:
    finish_silent_deliveries()
    clear_spool()
