"""A thread that runs jobs one after another, from the queues that it is given."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import replace

from django.db import close_old_connections, connection

from isowarp_platform.jobs.attempts import Attempt, claim_next
from isowarp_platform.jobs.models import Queue
from isowarp_workers.running import DeviceLostError, run_attempt

log = logging.getLogger(__name__)

LOOK_S = 1.0
"""Without a message, a lane still looks this often, so that jobs run while the broker is down."""
SENDING_LANES = 4


class Lane(threading.Thread):
    def __init__(self, queues: Sequence[Queue]) -> None:
        super().__init__(daemon=True)
        self.queues = queues
        self.idle = threading.Event()
        self._woken = threading.Event()
        self._closing = self._failing = False
        self._attempt: Attempt | None = None

    def wake(self) -> None:
        self.idle.clear()
        self._woken.set()

    def close(self) -> None:
        """End after the job in hand."""
        self._closing = True
        self._woken.set()

    def hand_back(self) -> None:
        """Give the job in hand to another worker. It is for a process that is about to end."""
        if attempt := self._attempt:
            replace(attempt, patience_s=0).give_up()

    def run(self) -> None:
        try:
            while not self._closing:
                if not self._take_one():
                    self.idle.set()
                    if self._woken.wait(LOOK_S):
                        self._woken.clear()
        except DeviceLostError:
            log.critical("The GPU reported a fault, and would fail every further job of this process.")
        finally:
            connection.close()

    def _take_one(self) -> bool:
        try:
            close_old_connections()
            attempt = self._attempt = claim_next(self.queues)
            self._failing = False
            if attempt:
                self.idle.clear()
                run_attempt(attempt)
        except DeviceLostError:
            raise
        except Exception:
            if not self._failing:
                log.exception("A job could not be taken or ended; the worker keeps trying.")
            self._failing = True
            connection.close()
            return False
        finally:
            self._attempt = None
        return attempt is not None


def lanes_for(queues: Sequence[Queue]) -> list[Lane]:
    """Sendings only wait for their destinations, so they run beside the other jobs and beside each other."""
    others = [queue for queue in queues if queue != Queue.SENDING]
    sending = [Lane([Queue.SENDING]) for _ in range(SENDING_LANES)] if Queue.SENDING in queues else []
    return [Lane(others), *sending] if others else sending
