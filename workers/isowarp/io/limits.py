"""How much one input may hold. Each limit lies well above what a department brings."""

from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import IO

from isowarp.errors import InputError
from isowarp.geometry.grid import FARTHEST_MM

GIB = 2**30

MAX_FILES = 100_000
"""In one folder or archive. A ten-phase 4DCT has about 2,000."""
MAX_FILE_BYTES = 8 * GIB
"""For one file, once decompressed."""
MAX_INFLATED_BYTES = GIB // 2
"""For a DICOM file in the deflated transfer syntax, which can only be unpacked whole, in memory."""
MAX_UNPACKED_BYTES = 32 * GIB
"""For one archive, the archives inside it included."""
MAX_LISTING_BYTES = 32 * 2**20
"""For an archive's list of its entries, which is read whole before they can be counted."""
MAX_ARCHIVE_DEPTH = 3
"""A zip in a zip in a zip."""
MAX_FOLDER_DEPTH = 64
"""Within one archive."""
MAX_VOXELS = 2**30
"""In one volume: 4,096 slices of 512×512."""
MAX_FRAMES = 100_000
"""In one multi-frame file."""
MAX_TABLE_BYTES = 20_000_000
"""For landmarks, a trace or a study's report."""
MAX_LANDMARK_LINES, MAX_TRACE_LINES, MAX_LINE_LENGTH = 50_000, 1_000_000, 10_000
MAX_SETTINGS_BYTES = 1_000_000
"""For cameras, a pose, tolerances, a calibration or labels' names."""
MAX_JSON_DEPTH = 32


def check_voxels(shape: Sequence[int]) -> None:
    """Refuse an image by its stated size, before any memory is spent on it."""
    if prod(shape) > MAX_VOXELS:
        raise InputError(f"The image has {prod(shape):,} voxels, and the limit is {MAX_VOXELS:,}.")


def check_geometry(numbers: Sequence[float]) -> None:
    """Beyond this, squares overflow. ITK then never finishes inverting a matrix."""
    if not all(abs(number) < FARTHEST_MM for number in numbers):
        raise InputError("The file is damaged: a position, spacing or direction in it is not a usable number.")


def check_file_bytes(size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(f"The file's content is larger than the limit of {MAX_FILE_BYTES // GIB} GiB.")


def read_bytes(source: str | Path | IO[bytes], what: str, most_bytes: int) -> bytes:
    """A small file whole. `what` names it in a refusal, as in "the profile"."""
    if isinstance(source, str | Path):
        if not Path(source).is_file():
            raise InputError(f"There is no file at {source}.")
        with Path(source).open("rb") as file:
            return read_bytes(file, what, most_bytes)
    if len(content := source.read(most_bytes + 1)) > most_bytes:
        raise InputError(f"{what[0].upper()}{what[1:]} may hold up to {most_bytes // 1_000_000} MB.")
    return content
