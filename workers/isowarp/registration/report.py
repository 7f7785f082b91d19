"""What a running registration tells its caller, and keeps for the record."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from isowarp.progress import Progress

Choice = str | float | bool | list[float]


@dataclass
class Report:
    progress: Progress | None = None
    choices: dict[str, Choice] = field(default_factory=dict)
    timings_s: dict[str, float] = field(default_factory=dict)
    _now: tuple[float, str] = (0.0, "Starting")

    def advance(self, fraction: float, message: str) -> None:
        self._now = (float(fraction), message)
        if self.progress:
            self.progress(*self._now)

    def compiling(self) -> None:
        if self.progress:
            self.progress(self._now[0], f"{self._now[1]} (compiling for this image size)")

    def choose(self, name: str, value: Choice) -> None:
        self.choices[name] = value

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.timings_s[stage] = round(time.perf_counter() - start, 4)
