"""How long work tells its caller where it is."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the fraction done and what is happening. An exception from it cancels the work."""


def silent(fraction: float, message: str) -> None:
    """For a caller who does not listen."""


def between(progress: Progress | None, start: float, end: float, prefix: str = "") -> Progress:
    """For one stage, whose own 0 to 1 fills that stretch of the whole."""
    report = progress or silent
    return lambda fraction, message: report(start + (end - start) * fraction, prefix + message)
