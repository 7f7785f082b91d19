"""Temporary files, which hold patients' data: where they lie, and Waitress's answer when there is no room for one."""

import json
import logging
import tempfile
from contextlib import suppress
from typing import Any

from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.utilities import Error

from isowarp_platform import faults, storage

log = logging.getLogger(__name__)


def spool_in_the_data_folder() -> None:
    """For this process. There they are on the encrypted disk, and what a killed process leaves is cleared."""
    storage.folder("spool").mkdir(exist_ok=True)
    tempfile.tempdir = str(storage.folder("spool"))


class _Spool(OverflowableBuffer):
    """Without room, it lets the rest of the request pass: a browser hears no answer until it has sent everything."""

    is_lost = False

    def append(self, s: bytes) -> None:
        if self.is_lost:
            return
        try:
            super().append(s)
            if self.overflowed:
                faults.require_room()
        except OSError as error:
            if not faults.is_disk_full(error):
                raise
            log.error("A request was refused, because the disk is full.")
            self.is_lost = True
            with suppress(OSError):
                self.close()


class _NoRoom(Error):
    def to_response(self, ident: str | None = None) -> Any:
        body = json.dumps({"detail": self.body}).encode()
        return "507 Insufficient Storage", [("Content-Type", "application/json")], body


class _Parser(HTTPRequestParser):
    _spool: _Spool | None = None

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self._spool = self.body_rcv.buf = _Spool(self.adj.inbuf_overflow)

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        if self.completed and self._spool is not None and self._spool.is_lost:
            self.error = _NoRoom(faults.DISK_FULL)
        return consumed


class Channel(HTTPChannel):
    """Waitress puts a large request on the disk before Django sees it, and would hang up if the disk were full."""

    parser_class = _Parser
