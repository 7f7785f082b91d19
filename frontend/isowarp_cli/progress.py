"""Showing a long command's progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """A bar on a terminal; in a log or a pipe, one line on standard error for each new message."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task, said = bar.add_task("", total=1), set()

        def show(fraction: float, message: str) -> None:
            bar.update(task, completed=fraction, description=message)
            if not console.is_terminal and message not in said:
                said.add(message)
                console.print(message, soft_wrap=True)

        yield show
