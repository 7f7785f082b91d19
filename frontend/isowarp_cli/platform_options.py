"""What the commands that need a database share. It imports no Django, so that `--help` stays quick."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from isowarp.errors import InputError

ISOWARP = (sys.executable, "-P", "-m", "isowarp_cli")
LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8000
DEFAULT_DICOM_PORT = 11112

Host = Annotated[str, typer.Option(help="The address to listen on. The default is reachable only from this machine.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")]
DepartmentName = Annotated[
    str | None, typer.Option("--department", help="The department's name; needed only when there are several.")
]


@contextmanager
def reaching_database(verb: str = "used") -> Iterator[None]:
    from django.db import OperationalError

    try:
        yield
    except OperationalError as error:
        raise InputError(f"The database cannot be {verb}: {str(error).splitlines()[0]}.") from None


def open_database(*, upgrading: bool = True) -> None:
    """Call this before importing any model."""
    from isowarp_platform.startup import attach, prepare

    with reaching_database("opened"):
        prepare() if upgrading else attach()
    from isowarp_platform.pairing import check_pairing

    check_pairing()
