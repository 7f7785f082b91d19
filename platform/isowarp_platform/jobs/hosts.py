"""What several hosts cannot take for granted: one clock, and one meaning of a process's number."""

import hashlib
import socket
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

import psutil
from django.db import connection
from django.utils import timezone


def database_time() -> datetime:
    """The one clock by which jobs are ordered and leases end. SQLite's host is the only one."""
    if connection.vendor != "postgresql":
        return timezone.now()
    with connection.cursor() as cursor:
        cursor.execute("SELECT clock_timestamp()")
        now: datetime = cursor.fetchone()[0]
    return now


@cache
def pid_scope() -> str:
    """The same for processes that see each other's numbers. Containers may share a host name, and yet do not."""
    parts = [socket.gethostname()]
    with suppress(OSError):  # only Linux has these, and only Linux has containers
        parts += [Path("/proc/sys/kernel/random/boot_id").read_text(), str(Path("/proc/self/ns/pid").readlink())]
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:32]


def is_known_dead(scope: str, pid: int) -> bool:
    """Never for a process out of this one's sight."""
    try:
        return scope == pid_scope() and psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
