"""Running a contestant in a new process, so that its compile cache and its peak memory are its own."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

T = TypeVar("T")


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def in_new_process(function: Callable[..., T], *arguments: object) -> T:
    with new_process() as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def empty_cache() -> Iterator[Path]:
    """Processes started within this block begin with no compiled programs."""
    with TemporaryDirectory() as folder:
        os.environ["ISOWARP_DATA"] = folder
        yield Path(folder)


def timed(function: Callable[[], T]) -> tuple[T, float]:
    began = time.perf_counter()
    return function(), time.perf_counter() - began


def peak_gb() -> float:
    """The most memory that this process has held, interpreter and images included."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e9
