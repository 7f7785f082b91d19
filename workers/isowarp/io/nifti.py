"""The bytes of a NIfTI file, where ITK's reader hides faults and its writer is slow."""

import gzip
import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BufferedIOBase, BufferedReader
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.io import limits

_HEADER_BYTES = 348
FIRST_VOXEL_BYTE = _HEADER_BYTES + 4
"""In a file without extensions."""
_FLOAT_TYPES = {16: "f4", 64: "f8"}
_SIGNS_BY_INTENT = {1006: (-1, -1, 1), 1007: (1, 1, 1)}  # a displacement in RAS; a plain vector, as ITK writes
_SECONDS_BY_UNIT = {8: 1.0, 16: 1e-3, 24: 1e-6}
_BLOCK_BYTES = 2**22
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\xff"
_LAST_DEFLATE_BLOCK = b"\x03\x00"


def unpack_checked(source: Path, target: Path) -> NDArray[np.intp]:
    """Copy a .nii or .nii.gz file to a plain .nii, and return the flat indices of its NaN and infinite values.

    ITK reads those values as 0, and so too whatever a truncated file lacks.
    """
    with source.open("rb") as raw, target.open("wb") as plain:
        stream = _unzipped(raw)
        try:
            header = stream.read(_HEADER_BYTES)
            data_start, data_bytes, float_type = _layout(header)
            plain.write(header + stream.read(data_start - _HEADER_BYTES))
            not_finite = [np.empty(0, np.intp)]
            for start in range(0, data_bytes, _BLOCK_BYTES):
                block = stream.read(wanted := min(_BLOCK_BYTES, data_bytes - start))
                if len(block) < wanted:
                    raise EOFError
                if float_type:
                    values = np.frombuffer(block, float_type)
                    not_finite.append(np.flatnonzero(~np.isfinite(values)) + start // values.itemsize)
                plain.write(block)
            stream.read(1)  # reaching the end makes gzip verify its checksum
        except EOFError as error:
            raise InputError("The NIfTI file is truncated: it ends before its last voxel.") from error
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError("The NIfTI file is damaged: its compressed data is corrupt.") from error
    return np.concatenate(not_finite)


def time_step(path: Path) -> tuple[float, bool]:
    """The step along the fourth axis, and whether it is known to be in seconds. ITK would give 1 for a missing one."""
    with path.open("rb") as raw:
        header = _unzipped(raw).read(_HEADER_BYTES)
    (step,) = struct.unpack_from(f"{_byte_order(header)}f", header, 92)
    seconds = _SECONDS_BY_UNIT.get(header[123] & 0x38)
    return step * (seconds or 1), seconds is not None


def _unzipped(raw: BufferedReader) -> BufferedIOBase:
    return gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw


def _layout(header: bytes) -> tuple[int, int, str]:
    """Where the voxels start, how many bytes they take, and their NumPy type if they are floats."""
    if len(header) < _HEADER_BYTES:
        raise EOFError
    if header[344:347] != b"n+1":
        raise InputError("The file is not NIfTI-1, although its name says so.")
    order = _byte_order(header)
    rank, *sizes = struct.unpack_from(f"{order}8h", header, 40)
    datatype, bits = struct.unpack_from(f"{order}2h", header, 70)
    (offset,) = struct.unpack_from(f"{order}f", header, 108)
    if not (0 < rank < 8 and min(sizes[:rank]) > 0 and bits >= 8 and 0 <= offset < limits.GIB):
        raise InputError("The NIfTI file is damaged: its header gives an impossible size.")
    has_qform, has_sform = (code > 0 for code in struct.unpack_from(f"{order}2h", header, 252))
    spacing, qform, sform = (struct.unpack_from(f"{order}{n}f", header, at) for n, at in ((3, 80), (6, 256), (12, 280)))
    limits.check_geometry(spacing[:rank] + qform * has_qform + sform * has_sform)
    limits.check_voxels(sizes[: min(rank, 4)])
    data_bytes = prod(sizes[:rank]) * bits // 8
    limits.check_file_bytes(data_bytes)
    return (
        max(int(offset), _HEADER_BYTES),
        data_bytes,
        order + _FLOAT_TYPES[datatype] if datatype in _FLOAT_TYPES else "",
    )


def _byte_order(header: bytes) -> str:
    return "<" if header[:4] == struct.pack("<i", _HEADER_BYTES) else ">"


def unstack_one_slice_field(path: Path) -> tuple[int, int, int] | None:
    """If a plain .nii file is a 3D field of one slice, relabel its components as three volumes, in place.

    ITK takes such a field for 2D and loses its place in space. Returns the signs that make its components LPS.
    """
    with path.open("r+b") as file:
        header = bytearray(file.read(_HEADER_BYTES))
        order = _byte_order(bytes(header))
        rank, columns, rows, *rest = struct.unpack_from(f"{order}6h", header, 40)
        (intent,) = struct.unpack_from(f"{order}h", header, 68)
        if (rank, *rest) != (5, 1, 1, 3) or intent not in _SIGNS_BY_INTENT:
            return None
        struct.pack_into(f"{order}6h", header, 40, 4, columns, rows, 1, 3, 1)
        struct.pack_into(f"{order}h", header, 68, 0)
        struct.pack_into(f"{order}f", header, 92, 1)  # the spacing along the new axis
        file.seek(0)
        file.write(header)
    return _SIGNS_BY_INTENT[intent]


def compress(source: Path, target: Path) -> None:
    """Write `source` as one ordinary gzip stream, deflating its blocks on every core."""
    data = np.memmap(source, np.uint8, "r").data
    blocks = [data[start : start + _BLOCK_BYTES] for start in range(0, len(data), _BLOCK_BYTES)]
    checksum = 0
    with target.open("wb") as file, ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        file.write(_GZIP_HEADER)
        for first in range(0, len(blocks), 16):  # a few at a time, which bounds the memory
            batch = blocks[first : first + 16]
            for block, deflated in zip(batch, pool.map(_deflate, batch), strict=True):
                checksum = zlib.crc32(block, checksum)
                file.write(deflated)
        file.write(_LAST_DEFLATE_BLOCK + struct.pack("<II", checksum, len(data) % 2**32))


def _deflate(block: memoryview) -> bytes:
    """Smooth floats shrink by a tenth at great cost, so a block is stored as it is unless a sample of it compresses."""
    sample = b"".join(block[start : start + 2048] for start in range(0, len(block), 2**18))
    level = 1 if len(zlib.compress(sample, 1)) < 0.6 * len(sample) else 0
    deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS)
    return deflater.compress(block) + deflater.flush(zlib.Z_SYNC_FLUSH)
