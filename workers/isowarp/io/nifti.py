"""The voxels of a NIfTI file. ITK reads NaN and what a truncated file lacks as 0, and copies a volume several times.

It still interprets and composes the geometry, through the header of a file of one voxel.
"""

import errno
import gzip
import os
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from itertools import chain
from math import prod
from pathlib import Path
from typing import Any, cast

import numpy as np
from isal import igzip, isal_zlib
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.io import limits

COMPLEX_NUMBERS = "The image holds complex numbers; save its magnitude instead."
BEST_DEFLATION = 1032
"""No file holds more values than this for each of its bytes, whatever its header claims."""
_HEADER_BYTES = 348
_FIRST_VOXEL_BYTE = _HEADER_BYTES + 4
_NOTE = slice(148, 228)
_LONGEST_AXIS = 2**15 - 1
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_COMPLEX_TYPES, _COLOUR_TYPES = (32, 1792, 2048), (128, 2304)
_RAS_DISPLACEMENT, _PLAIN_VECTOR = 1006, 1007
_SECONDS_BY_UNIT = {8: 1.0, 16: 1e-3, 24: 1e-6}
_BLOCK_BYTES = 2**20
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\xff"
_LAST_DEFLATE_BLOCK = b"\x03\x00"
_DeflateError = cast(type[Exception], isal_zlib.error)
_unzipping: Callable[..., BufferedIOBase] = igzip.IGzipFile


@dataclass(frozen=True)
class Header:
    content: bytes

    def numbers(self, kind: str, at: int) -> tuple[Any, ...]:
        return struct.unpack_from(self.byte_order + kind, self.content, at)

    @property
    def byte_order(self) -> str:
        return "<" if self.content[:4] == struct.pack("<i", _HEADER_BYTES) else ">"

    @property
    def sizes(self) -> tuple[int, ...]:
        """Columns, rows, slices, volumes, and then any components."""
        rank, *sizes = self.numbers("8h", 40)
        return tuple(sizes[: max(rank, 0)])

    @property
    def components(self) -> int:
        return prod(self.sizes[4:]) if self.numbers("h", 68)[0] in (_RAS_DISPLACEMENT, _PLAIN_VECTOR) else 1

    @property
    def time_step(self) -> tuple[float, bool]:
        """Along the fourth axis, and whether it is known to be in seconds. ITK would give 1 for a missing one."""
        seconds = _SECONDS_BY_UNIT.get(self.content[123] & 0x38)
        return self.numbers("f", 92)[0] * (seconds or 1), seconds is not None

    @property
    def note(self) -> str:
        return self.content[_NOTE].partition(b"\0")[0].decode(errors="replace")

    def of_one_voxel(self) -> bytes:
        """A whole file with this geometry. ITK would take any field of one slice for 2D, and lose its place."""
        is_flat = len(self.sizes) < 3 or (self.components == 2 and self.sizes[2] == 1)
        content = bytearray(self.content.ljust(_FIRST_VOXEL_BYTE + 1, b"\0"))
        struct.pack_into(f"{self.byte_order}8h", content, 40, 2 if is_flat else 3, *[1] * 7)
        struct.pack_into(f"{self.byte_order}3h", content, 68, 0, 2, 8)  # no intent, and one unsigned byte
        struct.pack_into(f"{self.byte_order}f", content, 108, _FIRST_VOXEL_BYTE)
        return bytes(content)


def read(path: Path) -> tuple[NDArray[np.float32], Header]:
    """The values, with shape (volumes, slices, rows, columns, components). A displacement in RAS becomes LPS."""
    with _opened(path) as stream:
        header = Header(stream.read(_HEADER_BYTES))
        stored_type = _checked(header, path.stat().st_size)
        stream.seek(max(int(header.numbers("f", 108)[0]), _HEADER_BYTES))
        slope, intercept = np.nan_to_num(header.numbers("2f", 112), posinf=0, neginf=0).tolist()
        values, block = np.empty(prod(header.sizes), np.float32), np.empty(_BLOCK_BYTES // 4, stored_type)
        for start in range(0, len(values), len(block)):
            part = block[: len(values) - start]
            if stream.readinto(part.view(np.uint8).data) < part.nbytes:
                raise EOFError
            with np.errstate(over="ignore", invalid="ignore"):
                scaled = part * np.float64(slope or 1) + intercept if slope not in (0, 1) or intercept else part
                values[start : start + len(part)] = scaled
        stream.read(1)  # reaching the end makes gzip verify its checksum
    # Each component is stored as a volume of its own.
    values = values.reshape(header.components, -1, *(*header.sizes, 1, 1)[2::-1])
    if header.components > 1 and header.numbers("h", 68) == (_RAS_DISPLACEMENT,):
        values[:2] *= -1
    return np.moveaxis(values, 0, -1), header


def read_header(path: Path) -> Header:
    with _opened(path) as stream:
        return Header(stream.read(_HEADER_BYTES))


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    with path.open("rb") as raw:
        try:
            yield _unzipping(fileobj=raw) if raw.peek(2)[:2] == _GZIP_HEADER[:2] else raw
        except EOFError as error:
            raise InputError("The NIfTI file is truncated: it ends before its last voxel.") from error
        except (gzip.BadGzipFile, _DeflateError) as error:
            raise InputError("The NIfTI file is damaged: its compressed data is corrupt.") from error


def _checked(header: Header, file_bytes: int) -> np.dtype[Any]:
    """The type of the stored voxels, once the header has passed every limit."""
    if len(header.content) < _HEADER_BYTES:
        raise EOFError
    if header.content[344:347] != b"n+1":
        raise InputError("The file is not NIfTI-1, although its name says so.")
    sizes, (rank,), (code,) = header.sizes, header.numbers("h", 40), header.numbers("h", 70)
    if not (0 < rank < 8 and min(sizes) > 0 and 0 <= header.numbers("f", 108)[0] < limits.GIB):
        raise InputError("The NIfTI file is damaged: its header gives an impossible size.")
    has_qform, has_sform = (form > 0 for form in header.numbers("2h", 252))
    spacing, qform, sform = header.numbers("3f", 80), header.numbers("6f", 256), header.numbers("12f", 280)
    limits.check_geometry(spacing[:rank] + qform * has_qform + sform * has_sform)
    limits.check_voxels(sizes[:4])
    if code in _COMPLEX_TYPES:
        raise InputError(COMPLEX_NUMBERS)
    if code not in _TYPES:
        cause = "is a colour image" if code in _COLOUR_TYPES else "is damaged, or its voxels are of an unknown type"
        raise InputError(f"The NIfTI file {cause}.")
    stored_type = np.dtype(header.byte_order + _TYPES[code])
    limits.check_file_bytes(prod(sizes) * max(stored_type.itemsize, 4))
    if prod(sizes) > BEST_DEFLATION * file_bytes:
        raise EOFError
    return stored_type


def write(values: NDArray[Any], sizes: tuple[int, ...], small_file: bytes, path: Path, note: str) -> None:
    """Write values, with components last, under the header of a smaller file that is like theirs but for its sizes."""
    if max(sizes) > _LONGEST_AXIS:
        raise InputError(f"A NIfTI file holds up to {_LONGEST_AXIS:,} voxels or frames along an axis.")
    header = bytearray(small_file[:_FIRST_VOXEL_BYTE])
    if len(header) < _FIRST_VOXEL_BYTE:  # On a full disk, ITK leaves a short file and raises nothing.
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    struct.pack_into(f"={len(sizes)}h", header, 42, *sizes)
    struct.pack_into("79s", header, _NOTE.start, note.encode())
    blocks = chain([memoryview(header)], _blocks(values))
    with path.open("wb") as file:
        file.writelines(_zipped(blocks) if path.suffix == ".gz" else blocks)


def _blocks(values: NDArray[Any]) -> Iterator[memoryview]:
    for component in np.moveaxis(values, -1, 0):
        step = max(1, _BLOCK_BYTES // component[0].nbytes)
        for start in range(0, len(component), step):
            yield np.ascontiguousarray(component[start : start + step]).reshape(-1).view(np.uint8).data


def _zipped(blocks: Iterator[memoryview]) -> Iterator[bytes]:
    """One ordinary gzip stream. Smooth floats shrink by a tenth at great cost, so such a block is stored as it is."""
    yield _GZIP_HEADER
    checksum = size = 0
    for block in blocks:
        checksum, size = isal_zlib.crc32(block, checksum), size + len(block)
        sample = b"".join(block[start : start + 2048] for start in range(0, len(block), 2**16))
        shrinks = len(isal_zlib.compress(sample, 1)) < 0.6 * len(sample)
        # ISA-L is ten times quicker than zlib, but cannot merely store.
        deflater = (isal_zlib if shrinks else zlib).compressobj(int(shrinks), wbits=-zlib.MAX_WBITS)
        yield deflater.compress(block)
        yield deflater.flush(zlib.Z_SYNC_FLUSH)
    yield _LAST_DEFLATE_BLOCK + struct.pack("<II", checksum, size % 2**32)
