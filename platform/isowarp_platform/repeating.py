"""Background care in a long-lived process: leases, sweeps and deliveries."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection

log = logging.getLogger(__name__)


@contextmanager
def repeating(
    action: Callable[[], None], *, every_s: float, at_once: bool = False, pause_after_fault_s: float = 0.0
) -> Iterator[None]:
    """Call `action` at intervals from a thread, for as long as the block runs."""
    done = threading.Event()

    def repeat() -> None:
        pause_s, failing = 0.0 if at_once else every_s, None
        while not done.wait(pause_s):
            pause_s = every_s
            try:
                action()
                failing = None
            except Exception as error:
                if type(error) is not failing:  # once for an outage, and not every few seconds of it
                    log.exception("%s failed, and will be tried again.", action.__name__)
                failing = type(error)
                connection.close()
                done.wait(pause_after_fault_s)
        connection.close()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
