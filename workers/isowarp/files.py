"""Writing one file so that nobody ever finds half of it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

DRAFT_PREFIX = ".isowarp-"


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well. Otherwise the earlier file stays whole.

    `durable` also waits for the disk, so that a power cut cannot leave it empty. The folder must exist.
    """
    # Not from `tempfile`, whose files only their owner can read, whatever the umask says.
    draft = path.with_name(DRAFT_PREFIX + secrets.token_hex(8))
    try:
        with draft.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        draft.unlink(missing_ok=True)
