"""Turning what a parser raises over a damaged file into a refusal."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from isowarp.errors import InputError

_OF_THE_INPUT = (None, errno.EINVAL, errno.EOVERFLOW, errno.EILSEQ, errno.ENAMETOOLONG)
"""What a wrong offset or name causes. Parsers also raise OSErrors of their own, without a number."""
_OF_THE_PATH = (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.EEXIST)


def pass_on_machine_fault(error: BaseException | None) -> None:
    """A lack of memory or room, or a failing disk, says nothing about the file, which must not be set aside for it."""
    while error:
        if isinstance(error, MemoryError) or (
            isinstance(error, OSError) and error.errno not in _OF_THE_INPUT + _OF_THE_PATH
        ):
            raise error from None
        error = error.__context__


@contextmanager
def refusing(reason: str) -> Iterator[None]:
    """pydicom, its decoders, Pillow and NumPy report malformed input through dozens of unrelated exception types."""
    try:
        yield
    except InputError:
        raise
    except BaseException as error:
        # A decoder written in Rust reports a panic with a class that is no Exception, and that cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        pass_on_machine_fault(error)
        raise InputError(reason) from error
