"""What every worker does every few seconds beside its jobs."""

import math
import time
from collections.abc import Sequence

from django.db import close_old_connections

from isowarp_platform.accounts.purging import finish_erasures
from isowarp_platform.atlases.expiry import expire_imports
from isowarp_platform.jobs import presence, sweeper
from isowarp_platform.jobs.models import Queue, Worker
from isowarp_platform.jobs.queues import SERVICES
from isowarp_platform.learning.services import drop_spent_checkpoints
from isowarp_platform.patients.expiry import expire_uploads
from isowarp_workers import devices
from isowarp_workers.running import HEARTBEAT_S

CARE_S = 5.0
STEADY_S = 2.5 * HEARTBEAT_S
"""Once the database has taken writes for this long, every living worker has had two chances to renew its lease."""


class Care:
    def __init__(self, queues: Sequence[Queue]) -> None:
        self._row = presence.this_worker(queues)
        self._computes = any(SERVICES[queue].computes for queue in queues)
        self._written_at = self._steady_since = -math.inf

    def tend(self) -> None:
        close_old_connections()
        steady = False
        try:
            steady = self._announce()
        finally:  # a sweep may make the room that the announcement lacked
            sweeper.sweep(trust_leases=steady)
        expire_uploads()
        finish_erasures()
        drop_spent_checkpoints()
        expire_imports()

    def sign_off(self) -> None:
        Worker.objects.filter(id=self._row.id).delete()

    def _announce(self) -> bool:
        """Whether the database has been taking writes without a break."""
        previous, self._written_at = self._written_at, -math.inf
        presence.announce(self._row, devices.device_if_loaded() if self._computes else devices.CPU)
        now = self._written_at = time.monotonic()
        if now - previous > STEADY_S:
            self._steady_since = now
        return now - self._steady_since >= STEADY_S
