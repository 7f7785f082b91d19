"""The text of NRRD, MetaImage and transform files, where ITK would trust them too far."""

import re
from math import prod
from os import fsdecode
from pathlib import Path

from isowarp.errors import InputError
from isowarp.io import limits

_MOST_HEADER_BYTES = 2**20
_DATA_FILE = re.compile(rb"^[ \t]*(?:Element)?Data ?File[ \t]*[=:](.*)$", re.MULTILINE | re.IGNORECASE)
_NRRD_LINE = re.compile(rb"NRRD\d{4}|#.*|(?:(?!: ).){1,480}?:=.*|content: .*|[A-Za-z ]{1,30}: .{0,480}")
"""NRRD's reader crashes as it quotes a long line that it cannot parse."""
_META_FIELD = re.compile(rb"^\s*(\w+)[^=:\n]*[=:][ \t]*(.*?)\s*?$", re.MULTILINE)
_META_COUNTS = {
    b"NDims": rb"[1-5]",
    b"DimSize": rb"[1-9]\d{0,8}([ \t]+[1-9]\d{0,8})*",
    b"ElementNumberOfChannels": rb"[1-9]\d{0,3}",
    b"HeaderSize": rb"-1|\d{1,9}",
    b"CompressedDataSize": rb"\d{1,10}",
}
_GEOMETRY = re.compile(
    rb"^\s*(?:TransformMatrix|Rotation|Orientation|ElementS\w+|Offset|Origin|Position|space \w+|spacings)\s*[=:](.*)$",
    re.MULTILINE | re.IGNORECASE,
)
_PARAMETERS = re.compile(rb"^\s*(?:Fixed)?Parameters\s*:(.*)$", re.MULTILINE)
_GRID_SIZES = re.compile(rb"(?:BSpline|Field)\w*Transform_\w+_(\d)_\d\s(?:.*\n)??FixedParameters\s*:(.*)")
_NUMBER = re.compile(rb"\d+\.?\d*(?:e[-+]?\d+)?|\binf", re.IGNORECASE)


def is_nrrd(path: Path) -> bool:
    return path.suffix.lower() in (".nrrd", ".nhdr")


def check_header(path: Path) -> int:
    """Refuse a header that is not safe to hand to ITK. Returns the bytes of the file and of its data file."""
    with path.open("rb") as file:
        header = file.read(_MOST_HEADER_BYTES)
    ends = (b"\n\n", b"\n\r\n") if header.startswith(b"NRRD") else (b"\nElementDataFile",)
    if path.stat().st_size > len(header) and not any(end in header[:-4096] for end in ends):
        raise InputError("The file does not start with an NRRD or MetaImage header.")
    names = [name.strip() for name in _DATA_FILE.findall(header)]
    # A header may name any file as its voxels, which would let an upload read the server's.
    if any(name.upper().startswith(b"LIST") or re.search(rb"[/\\%]", name.removeprefix(b"./")) for name in names):
        raise InputError("The header keeps its voxels in another folder or a list of files; save it as one file.")
    files = {path, *(path.parent / fsdecode(name[:255]) for name in names)}
    stored_bytes = sum(file.stat().st_size for file in files if file.is_file())
    text = re.split(b"|".join(ends), header, maxsplit=1)[0]
    limits.check_geometry(_sizes(b" ".join(_GEOMETRY.findall(text))))
    if not is_nrrd(path):
        _check_counts(text, stored_bytes)
    elif not all(map(_NRRD_LINE.fullmatch, text.splitlines())):
        raise InputError("The NRRD file is truncated or damaged: a line of its header is no field.")
    return stored_bytes


def check_transform(path: Path) -> None:
    """For ITK's text format. ITK fills a grid of whatever size the file claims, before it counts the parameters."""
    limits.check_file_bytes(path.stat().st_size)
    text = path.read_bytes()
    limits.check_geometry(_sizes(b" ".join(_PARAMETERS.findall(text))))
    if any(prod(_sizes(fixed)[: int(rank)]) > len(text) for rank, fixed in _GRID_SIZES.findall(text)):
        raise InputError("The transform is truncated or damaged: it has fewer parameters than its grid has nodes.")


def _sizes(text: bytes) -> list[float]:
    """The numbers in it, without their signs."""
    return [float(number) for number in _NUMBER.findall(text)]


def _check_counts(header: bytes, stored_bytes: int) -> None:
    """MetaImage's reader sizes its arrays by these without looking at them, and takes the process down."""
    fields = [(name, value) for name, value in _META_FIELD.findall(header) if name in _META_COUNTS]
    counts = dict(fields)
    if not (
        len(counts) == len(fields)
        and all(re.fullmatch(_META_COUNTS[name], value) for name, value in fields)
        and len(counts.get(b"DimSize", b"").split()) == int(counts.get(b"NDims", -1))
        and int(counts.get(b"CompressedDataSize", 0)) <= stored_bytes
    ):
        raise InputError("The MetaImage file is truncated or damaged: its header gives an impossible size.")
