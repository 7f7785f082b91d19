"""Turning what a parser raises over a damaged file into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from isowarp.errors import InputError


@contextmanager
def refusing(reason: str) -> Iterator[None]:
    """pydicom, its decoders, Pillow and NumPy report malformed input through dozens of unrelated exception types.

    A lack of memory says nothing about the file, which must not be set aside for it.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except BaseException as error:
        # A decoder written in Rust reports a panic with a class that is no Exception, and that cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(reason) from error
